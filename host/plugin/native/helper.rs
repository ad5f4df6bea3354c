//! The process that loads a library and passes its messages on, unread.
//!
//! ralph sends a line with the library's length, then the library, then calls and answers. This
//! sends an empty line when it is ready for a call, or else the reason why it never will be.

use std::error::Error;
use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, process};

use libloading::Library;
use rustix::stdio::{dup2_stdin, dup2_stdout};

pub const ARGUMENT: &str = "--native-plugin";
const SYMBOL: &str = "ralph_plugin_v1";

type Callback = unsafe extern "C" fn(message: *const c_char) -> *const c_char;
type Entry = unsafe extern "C" fn(call: *const c_char, host: Callback);

/// The callback takes no context, so its way to ralph is global.
static RALPH: OnceLock<Mutex<Ralph>> = OnceLock::new();

struct Ralph {
    input: BufReader<File>,
    output: File,
    /// The library may read this until its next message.
    answer: CString,
}

/// If this process was started to hold a library, does that and never returns.
pub fn serve_if_helper() {
    if env::args_os().skip(1).eq([ARGUMENT]) {
        let Err(error) = serve();
        eprintln!("{error}");
        process::exit(1);
    }
}

fn serve() -> io::Result<std::convert::Infallible> {
    // The library gets other standard streams, so that what it prints is never taken for a message.
    let input = BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    let output = io::stdout().as_fd().try_clone_to_owned()?.into();
    dup2_stdin(File::open("/dev/null")?)?;
    dup2_stdout(io::stderr())?;
    let mut parent = Ralph { input, output, answer: CString::default() };

    let entry = load(&mut parent.input).unwrap_or_else(|refusal| {
        parent.exchange(refusal.to_string().as_bytes());
        process::exit(1)
    });
    RALPH.get_or_init(|| Mutex::new(parent));
    loop {
        let call = ralph().exchange(b"");
        // SAFETY: `call` is a C string and `callback` answers with one, as the symbol requires.
        unsafe { entry(call.as_ptr(), callback) };
    }
}

fn load(input: &mut impl BufRead) -> Result<Entry, Box<dyn Error>> {
    let mut length = String::new();
    input.read_line(&mut length)?;
    let (mut file, path) = private_file()?;
    io::copy(&mut input.take(length.trim().parse()?), &mut file)?;
    input.skip_until(b'\n')?;

    // SAFETY: this runs the library's code, which the user has agreed to trust.
    let library = unsafe { Library::new(path.as_os_str()) }.map_err(|error| {
        let cause = error.source().map_or(error.to_string(), ToString::to_string);
        cause.replace(&format!("{}: ", path.display()), "")
    })?;
    // SAFETY: the symbol's name stands for its type, and the library is never unloaded.
    let entry = unsafe { Box::leak(Box::new(library)).get::<Entry>(SYMBOL) };
    let refusal =
        || format!("it has no `{SYMBOL}`, so it is no plugin, or is for a newer contract");
    Ok(*entry.map_err(|_| refusal())?)
}

/// In memory, since a temporary folder may be mounted `noexec`.
#[cfg(target_os = "linux")]
fn private_file() -> io::Result<(File, std::path::PathBuf)> {
    use std::os::fd::AsRawFd;
    let file = rustix::fs::memfd_create("ralph-plugin", rustix::fs::MemfdFlags::CLOEXEC)?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    // Kept open: the loader would take a later library with the same number for this one.
    let copy = file.try_clone()?;
    std::mem::forget(file);
    Ok((copy.into(), path.into()))
}

#[cfg(not(target_os = "linux"))]
fn private_file() -> io::Result<(File, tempfile::TempPath)> {
    Ok(tempfile::NamedTempFile::new()?.into_parts())
}

fn ralph() -> MutexGuard<'static, Ralph> {
    RALPH.wait().lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ralph {
    /// Sends a line and waits for one. Without ralph, this process has no purpose.
    fn exchange(&mut self, message: &[u8]) -> CString {
        // In JSON a line break can only be white space.
        let mut line: Vec<u8> =
            message.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect();
        line.push(b'\n');
        let mut answer = Vec::new();
        let _ =
            self.output.write_all(&line).and_then(|()| self.input.read_until(b'\n', &mut answer));
        if answer.pop() != Some(b'\n') {
            process::exit(0);
        }
        CString::new(answer).unwrap_or_default()
    }
}

/// # Safety
///
/// `message` is a C string.
unsafe extern "C" fn callback(message: *const c_char) -> *const c_char {
    // SAFETY: the caller promises a C string.
    let message = unsafe { CStr::from_ptr(message) };
    let mut ralph = ralph();
    ralph.answer = ralph.exchange(message.to_bytes());
    ralph.answer.as_ptr()
}
