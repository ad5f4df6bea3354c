//! A program on a real pseudo-terminal, with a person's keys and eyes.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::wait_until;

pub const ENTER: &str = "\r";
pub const DOWN: &str = "\x1b[B";
pub const CTRL_C: &str = "\x03";

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// How much of `text` earlier calls of `expect` have passed over.
    seen: usize,
}

impl Terminal {
    /// Starts `command` with a terminal of 80 by 24 as its three streams and its controlling one.
    pub fn start(mut command: Command) -> Self {
        let (keyboard, device) = open_pair();
        tcsetwinsize(&device, Winsize { ws_col: 80, ws_row: 24, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let stream = || device.try_clone().unwrap();
        command.env("TERM", "xterm-256color").stdin(stream()).stdout(stream()).stderr(stream());
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes two system calls and allocates nothing.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let output = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, written) = (keyboard.try_clone().unwrap(), output.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, keyboard, output, reader, seen: 0 }
    }

    /// All that the program has written, with its escape sequences.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    pub fn text(&self) -> String {
        console::strip_ansi_codes(&self.raw()).into_owned()
    }

    /// Waits for `words` to be written after those last expected.
    #[track_caller]
    pub fn expect(&mut self, words: &str) -> &mut Self {
        wait_until(&format!("the terminal shows {words:?}"), || {
            let closed = self.reader.is_finished();
            let text = self.text();
            let found = text.get(self.seen..).and_then(|rest| rest.find(words));
            assert!(found.is_some() || !closed, "expected {words:?} in:\n{text}");
            found.inspect(|start| self.seen += start + words.len()).is_some()
        });
        self
    }

    /// Types for a program that reads key by key. Keys that came before it was listening would be
    /// edited, or turned into signals, by the terminal.
    #[track_caller]
    pub fn press(&mut self, keys: &str) -> &mut Self {
        wait_until("the program reads keys", || {
            assert!(!self.reader.is_finished(), "it has ended:\n{}", self.text());
            !tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ICANON)
        });
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line for a program that reads whole lines.
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.keyboard.write_all(format!("{line}\n").as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, ws_col: u16, ws_row: u16) -> &mut Self {
        let drawn = self.raw().len();
        tcsetwinsize(&self.keyboard, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        wait_until("the program draws again", || self.raw().len() > drawn);
        self
    }

    /// Waits for the program's end, and for the last of its output.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        wait_until("the program ends", || {
            self.child.try_wait().unwrap().is_some() && self.reader.is_finished()
        });
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The terminal showed:\n{}", self.text());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Both ends are closed on exec from the start: one that leaked into another test's child would
/// keep the terminal open.
fn open_pair() -> (File, File) {
    // `ptsname` answers in a buffer that all threads share.
    static NAMING: Mutex<()> = Mutex::new(());
    let open = |path: &str| {
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    let keyboard = open("/dev/ptmx");
    let _alone = NAMING.lock().unwrap();
    let descriptor = keyboard.as_raw_fd();
    // SAFETY: the descriptor is open, and the name is checked for null and used under the lock.
    let name = unsafe {
        assert_eq!((libc::grantpt(descriptor), libc::unlockpt(descriptor)), (0, 0));
        let name = libc::ptsname(descriptor);
        assert!(!name.is_null());
        CStr::from_ptr(name)
    };
    (keyboard, open(name.to_str().unwrap()))
}
