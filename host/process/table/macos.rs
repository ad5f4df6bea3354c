//! The process table, from libproc.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;

use rustix::process::{Pid, getsid};

use super::Process;

pub fn ids() -> Vec<Pid> {
    const ROOM_TO_GROW: usize = 256;
    // SAFETY: with no buffer this only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut ids: Vec<c_int> = vec![0; count.max(0) as usize + ROOM_TO_GROW];
    let size = size_of_val(&ids[..]) as c_int;
    // SAFETY: the buffer is `size` bytes long.
    unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    ids.into_iter().filter_map(Pid::from_raw).collect()
}

pub fn find(pid: Pid) -> Option<Process> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of_val(&info) as c_int;
    // SAFETY: the buffer is `size` bytes long, and zeroes are valid for all its fields.
    let (filled, info) = unsafe {
        let buffer = info.as_mut_ptr().cast();
        let filled = libc::proc_pidinfo(pid.as_raw_pid(), libc::PROC_PIDTBSDINFO, 0, buffer, size);
        (filled, info.assume_init())
    };
    (filled == size).then(|| Process {
        pid,
        parent: Pid::from_raw(info.pbi_ppid as c_int),
        session: getsid(Some(pid)).ok(),
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        is_dead: info.pbi_status == libc::SZOMB,
        is_git: info.pbi_comm.map(|letter| letter as u8).starts_with(b"git\0"),
    })
}

/// The arguments and variables that the process started with, each followed by a NUL.
pub fn environment(pid: Pid) -> Vec<u8> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
    // SAFETY: this only reads a limit.
    let mut length = unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.max(0) as usize;
    let mut bytes = vec![0_u8; length];
    // SAFETY: the name has three parts, and the buffer is `length` bytes long.
    let status = unsafe {
        let buffer = bytes.as_mut_ptr().cast();
        libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut length, ptr::null_mut(), 0)
    };
    bytes.truncate(if status == 0 { length } else { 0 });
    bytes
}
