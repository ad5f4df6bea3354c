//! As much of HTTP as the stand-ins need, as a server or as a proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use anyhow::Result;
use serde_json::Value;

pub const ADDRESS: &str = "127.0.0.1:8101";

pub struct Request {
    pub method: String,
    /// Without the host and the first slash.
    pub path: String,
    pub query: String,
    pub headers: String,
    pub body: Value,
}

impl Request {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: String,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json; charset=utf-8", &body.to_string())
    }

    pub fn new(status: u16, kind: &str, body: &str) -> Self {
        Self { status, headers: String::new(), body: body.into() }.with("Content-Type", kind)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

pub fn serve(answer: impl Fn(&Request) -> Reply + Send + Copy + 'static) -> Result<()> {
    let listener = TcpListener::bind(ADDRESS)?;
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || exchange(&stream, answer));
        }
    });
    Ok(())
}

fn exchange(mut stream: &TcpStream, answer: impl Fn(&Request) -> Reply) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((first, headers)) = head.split_first() else { return Ok(()) };
    let header = |name: &str| {
        headers.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.to_owned()))
    };
    let mut body = Vec::new();
    if header("transfer-encoding: chunked").is_some() {
        read_chunks(&mut reader, &mut body)?;
    } else if let Some(length) = header("content-length: ").and_then(|text| text.parse().ok()) {
        reader.take(length).read_to_end(&mut body)?;
    }
    let mut words = first.split(' ');
    let method = words.next().unwrap_or_default();
    let target = words.next().unwrap_or_default().trim_start_matches("http://");
    let (_, target) = target.split_once('/').unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let Reply { status, headers, body } = answer(&Request {
        method: method.into(),
        path: path.into(),
        query: query.into(),
        headers: headers.join("\n"),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    });
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} Status\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    )
}

fn read_chunks(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let size = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        reader.take(size).read_to_end(body)?;
        reader.read_line(&mut line)?;
        if size == 0 {
            return Ok(());
        }
    }
}
