//! The one way out of a sandbox that has a list of hosts: an HTTP proxy on a Unix socket, and a
//! bridge to it from the sandbox's own loopback.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;
use url::{Position, Url};

use super::Host;

/// Where the proxy is, inside. The port is below those that the system hands out, and no server's
/// usual one.
pub const SOCKET: &str = "/run/ralph/proxy";
pub const PORT: u16 = 31280;

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_CONNECTIONS: usize = 256;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Takes connections until it is dropped.
pub struct Proxy {
    pub socket: PathBuf,
    is_closed: Arc<AtomicBool>,
    _folder: TempDir,
}

struct Rules<F> {
    hosts: Vec<Host>,
    on_refusal: F,
}

impl Proxy {
    /// `on_refusal` gets the entry that would have allowed a connection.
    pub fn start(
        hosts: Vec<Host>,
        on_refusal: impl Fn(String) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        // Not in TMPDIR, whose path may be too long for a socket's.
        let folder = tempfile::Builder::new()
            .prefix("ralph-proxy-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in("/tmp")?;
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket)?;
        let is_closed = Arc::new(AtomicBool::new(false));
        let closed = is_closed.clone();
        let rules = Arc::new(Rules { hosts, on_refusal });
        thread::Builder::new().name("proxy".into()).spawn(move || {
            let clients = listener.incoming().take_while(|_| !closed.load(Ordering::SeqCst));
            for client in clients.flatten().filter(|_| Arc::strong_count(&rules) <= MAX_CONNECTIONS)
            {
                let rules = rules.clone();
                let _ = thread::Builder::new().spawn(move || rules.serve(&client));
            }
        })?;
        Ok(Self { socket, is_closed, _folder: folder })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for a client.
        let _ = UnixStream::connect(&self.socket);
    }
}

impl<F: Fn(String)> Rules<F> {
    fn serve(&self, mut client: &UnixStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let Some(request) = Request::parse(&read_head(&mut reader)?) else {
            return answer(client, "400 Bad Request", "this is no request for a proxy");
        };
        let Request { host, port, head } = request;
        if !self.hosts.iter().any(|allowed| allowed.allows(&host.name, port)) {
            let entry = Host::entry(&host.name, port);
            (self.on_refusal)(entry.clone());
            return answer(
                client,
                "403 Forbidden",
                &format!("{entry} is not among the allowed hosts"),
            );
        }
        let mut server = match connect(&host, port) {
            Ok(server) => server,
            Err(error) => {
                return answer(client, "502 Bad Gateway", &format!("{}: {error}", host.name));
            }
        };
        match head {
            Some(head) => server.write_all(head.as_bytes())?,
            None => client.write_all(ESTABLISHED)?,
        }
        server.write_all(reader.buffer())?;
        relay(client, &server)
    }
}

struct Request {
    host: Host,
    port: u16,
    /// What to send the server first. `None` for a tunnel.
    head: Option<String>,
}

impl Request {
    fn parse(lines: &[String]) -> Option<Self> {
        // A server may end a line at a lone carriage return, and so read other headers than these.
        if lines.iter().any(|line| line.contains('\r')) {
            return None;
        }
        let (first, headers) = lines.split_first()?;
        let [method, target, version] = first.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let named = |text: &str| Host::parse(text).filter(|host| !host.name.contains('*'));
        if method == "CONNECT" {
            let host = named(target)?;
            return Some(Self { port: host.port?, host, head: None });
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
        let is_for_server = |line: &&String| {
            let line = line.to_ascii_lowercase();
            !line.starts_with("proxy-") && !line.starts_with("connection:")
        };
        let mut head = format!("{method} {} {version}\r\n", &url[Position::BeforePath..]);
        headers.iter().filter(is_for_server).for_each(|line| head.extend([line, "\r\n"]));
        // The client's next request may be for another host.
        head.push_str("Connection: close\r\n\r\n");
        Some(Self {
            host: named(url.host_str()?)?,
            port: url.port().unwrap_or(80),
            head: Some(head),
        })
    }
}

/// The lines before the first empty one.
fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    for line in reader.take(MAX_HEAD_BYTES).lines() {
        match line? {
            line if line.is_empty() => return Ok(lines),
            line => lines.push(line),
        }
    }
    Err(ErrorKind::UnexpectedEof.into())
}

fn answer(mut client: &UnixStream, status: &str, why: &str) -> io::Result<()> {
    let body = format!("ralph's sandbox: {why}\n");
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    client.write_all((head + &body).as_bytes())
}

fn connect(host: &Host, port: u16) -> io::Result<TcpStream> {
    // Whoever owns an allowed name could otherwise point it at this machine's own services.
    let is_meant = host.is_local() || host.address().is_some();
    let mut failure = io::Error::other("the name leads to no other machine");
    for address in format!("{}:{port}", host.name).to_socket_addrs()? {
        if is_meant || !is_nearby(address.ip()) {
            match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                Ok(server) => return Ok(server),
                Err(error) => failure = error,
            }
        }
    }
    Err(failure)
}

fn is_nearby(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => it.is_loopback() || it.is_unspecified() || it.is_link_local(),
        IpAddr::V6(it) => it.is_loopback() || it.is_unspecified() || it.is_unicast_link_local(),
    }
}

/// Copies both ways, until both have ended.
fn relay(mut near: &UnixStream, mut far: &TcpStream) -> io::Result<()> {
    far.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            let how = io::copy(&mut near, &mut far).map_or(Shutdown::Both, |_| Shutdown::Write);
            far.shutdown(how)
        })?;
        let how = io::copy(&mut far, &mut near).map_or(Shutdown::Both, |_| Shutdown::Write);
        near.shutdown(how)
    })
}

/// Inside the sandbox: listens for the proxy, and for each of the machine's own `services`.
pub fn bridge(services: &[(String, u16)]) -> io::Result<()> {
    listen(TcpListener::bind((Ipv4Addr::LOCALHOST, PORT))?, None);
    for (name, port) in services {
        for address in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            // The port may be listed twice, and the system may lack IPv6.
            if let Ok(listener) = TcpListener::bind((address, *port)) {
                listen(listener, Some(format!("CONNECT {name}:{port} HTTP/1.1\r\n\r\n")));
            }
        }
    }
    Ok(())
}

/// With a `request`, each client is put through to its host.
fn listen(listener: TcpListener, request: Option<String>) {
    let serve = move |client: TcpStream| {
        let mut proxy = UnixStream::connect(SOCKET)?;
        if let Some(request) = &request {
            proxy.write_all(request.as_bytes())?;
            let mut reply = [0; ESTABLISHED.len()];
            proxy.read_exact(&mut reply)?;
            if reply != ESTABLISHED {
                return Ok(());
            }
        }
        relay(&proxy, &client)
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            let _ = thread::Builder::new().spawn(move || serve(client));
        }
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_spelling_of_an_address_is_allowed_for_another_host(
            start in "CONNECT |GET http://",
            target in r"(a\.test|b\.test|:443|%2e|[.:@/\\#?*\[\]é]){1,6}",
        ) {
            let request = Request::parse(&[format!("{start}{target} HTTP/1.1")]);
            let allowed = Host::parse("*.a.test").unwrap();
            if let Some(Request { host, port, .. }) = request {
                let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte == b'.';
                let is_below = host.name.ends_with(".a.test") && host.name.bytes().all(is_plain);
                prop_assert_eq!(allowed.allows(&host.name, port), is_below && [80, 443].contains(&port));
            }
        }
    }

    #[test]
    fn a_request_goes_to_the_host_of_its_address_and_never_of_a_header() {
        let parse =
            |text: &str| Request::parse(&text.lines().map(String::from).collect::<Vec<_>>());
        let plain =
            parse("GET http://a.test@B.test/x?y HTTP/1.1\nHost: a.test\nProxy-Connection: on");
        let Request { host, port, head } = plain.unwrap();
        assert_eq!((&*host.name, port), ("b.test", 80));
        assert_eq!(head.unwrap(), "GET /x?y HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n");
        for bad in
            ["", "GET / HTTP/1.1", "CONNECT a.test HTTP/1.1", "CONNECT *.a.test:443 HTTP/1.1"]
        {
            assert!(parse(bad).is_none(), "{bad}");
        }
        assert!(parse("GET http://a.test/ HTTP/1.1\nA: b\rConnection: keep-alive").is_none());
    }

    #[test]
    fn this_machine_and_its_link_are_nearby_in_any_spelling() {
        for address in ["127.0.0.2", "0.0.0.0", "169.254.1.1", "::1", "::ffff:127.0.0.1", "fe80::1"]
        {
            assert!(is_nearby(address.parse().unwrap()), "{address}");
        }
        assert!(!is_nearby("192.0.2.1".parse().unwrap()));
    }
}
