//! A web server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub struct Site {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// A status, header lines and a body.
pub type Page = (u16, String, Vec<u8>);

pub fn html(body: &str) -> Page {
    (200, "Content-Type: text/html\r\n".into(), body.into())
}

impl Site {
    /// `answer` gets each request's target and body.
    pub fn serve(mut answer: impl FnMut(&str, &str) -> Page + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = site.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut request = read_request(&mut stream);
                // A client tunnels through a proxy.
                if request.0.starts_with("CONNECT") {
                    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                    request = read_request(&mut stream);
                }
                let target = request.0.split(' ').nth(1).unwrap_or_default();
                requests.lock().unwrap().push(target.to_owned());
                let (status, headers, body) = answer(target, &request.1);
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        site
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// The first line and the body.
fn read_request(stream: &mut impl Read) -> (String, String) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    (head.first().cloned().unwrap_or_default(), body)
}
