//! Compressing one version of a file after another, at the cost of what changed between them.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;

const PIECE_BYTES: usize = 16 * 1024;
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
const EMPTY_LAST_BLOCK: [u8; 5] = [0x01, 0x00, 0x00, 0xff, 0xff];

/// The last version, in pieces that are each compressed alone and so can be joined in any way.
#[derive(Default)]
pub struct Deflation(Vec<Piece>);

struct Piece {
    plain: Vec<u8>,
    deflated: Vec<u8>,
}

impl Piece {
    fn new(plain: &[u8]) -> io::Result<Self> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(plain)?;
        // Ends on a whole byte, and leaves the stream open.
        encoder.flush()?;
        Ok(Self { plain: plain.to_vec(), deflated: encoder.get_ref().clone() })
    }
}

impl Deflation {
    /// `header` and `contents` as one zlib stream.
    pub fn zlib(&mut self, header: &[u8], contents: &[u8]) -> io::Result<Vec<u8>> {
        self.update(contents)?;
        let mut checksum = simd_adler32::Adler32::new();
        checksum.write(header);
        checksum.write(contents);
        let (header, checksum) = (Piece::new(header)?, checksum.finish().to_be_bytes());
        let mut parts = vec![&ZLIB_HEADER[..], &header.deflated];
        parts.extend(self.0.iter().map(|piece| &piece.deflated[..]));
        parts.extend([&EMPTY_LAST_BLOCK[..], &checksum]);
        Ok(parts.concat())
    }

    /// Keeps the pieces that `contents` still begins and ends with.
    fn update(&mut self, contents: &[u8]) -> io::Result<()> {
        let (mut changed, mut stale) = (contents, 0..self.0.len());
        // A short piece is made again, or a log that grows would gain one with each version.
        while let Some(piece) = self.0[stale.clone()].first()
            && piece.plain.len() >= PIECE_BYTES / 2
            && let Some(rest) = changed.strip_prefix(&piece.plain[..])
        {
            (changed, stale.start) = (rest, stale.start + 1);
        }
        while let Some(piece) = self.0[stale.clone()].last()
            && let Some(rest) = changed.strip_suffix(&piece.plain[..])
        {
            (changed, stale.end) = (rest, stale.end - 1);
        }
        let even = changed.len().div_ceil(changed.len().div_ceil(PIECE_BYTES).max(1)).max(1);
        let fresh = changed.chunks(even).map(Piece::new).collect::<io::Result<Vec<_>>>()?;
        self.0.splice(stale, fresh);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn lines(count: usize) -> Vec<u8> {
        (0..count).flat_map(|number| format!("line {number}\n").into_bytes()).collect()
    }

    #[test]
    fn a_growing_log_stays_in_few_pieces() {
        let (mut deflation, log) = (Deflation::default(), lines(6000));
        (0..log.len()).step_by(200).for_each(|end| deflation.update(&log[..end]).unwrap());
        assert!(deflation.0.len() <= 2 * log.len().div_ceil(PIECE_BYTES));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_version_inflates_to_itself(
            edits in prop::collection::vec((any::<Index>(), 0..16u32, 0..12u32), 1..8)
        ) {
            let (mut deflation, mut contents) = (Deflation::default(), lines(6000));
            for (at, removed, added) in edits {
                let at = at.index(contents.len() + 1);
                let end = contents.len().min(at + (1usize << removed) - 1);
                contents.splice(at..end, lines((1usize << added) - 1));
                let (stream, mut inflated) = (deflation.zlib(b"head", &contents)?, Vec::new());
                flate2::read::ZlibDecoder::new(&stream[..]).read_to_end(&mut inflated)?;
                prop_assert!(inflated == [&b"head"[..], &contents].concat());
            }
        }
    }
}
