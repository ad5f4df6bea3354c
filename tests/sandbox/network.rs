//! The allow-list, against listeners on loopback that each test makes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;

use super::with_and_without;
use crate::support::Project;

/// `direct PORT`, `plain PORT` and `tunnel PORT` succeed if the listener there answers.
const CLIENTS: &str = r#"ask() { bash -c 'exec 3<> "/dev/tcp/127.0.0.1/$0" && printf "$1" >&3 && grep greeting <&3' "$@"; }
get='GET / HTTP/1.1\r\n\r\n'
direct() { ask "$1" "$get"; }
plain() { ask "${HTTP_PROXY##*:}" "GET http://127.0.0.1:$1/ HTTP/1.1\r\n\r\n"; }
tunnel() { ask "${https_proxy##*:}" "CONNECT 127.0.0.1:$1 HTTP/1.1\r\n\r\n$get"; }
"#;

fn listen() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\ngreeting\n");
        }
    });
    port
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_listed_hosts_are_reached_and_a_refused_one_is_named_with_its_line() {
    let [listed, other] = [listen(), listen()];
    let tries = |who: &str| {
        format!(
            "{CLIENTS}for way in direct plain tunnel; do
                try {who}-$way \"$way {listed}\"; try {who}-other \"$way {other}\"
            done\n"
        )
    };
    let table = format!("network = ['127.0.0.1:{listed}']");
    let project = Project::sandboxed(&(tries("agent") + "work; claim"), &tries("check"), &table);
    let line = format!(r#"network = ["127.0.0.1:{listed}", "127.0.0.1:{other}"]"#);
    project.ralph(&["run"]).exits(0).says(&line);
    let all = "agent-direct agent-plain agent-tunnel check-direct check-plain check-tunnel";
    assert_eq!(project.worked(), all);
    project.ralph(&["report"]).exits(0).says(&format!("refused a connection to 127.0.0.1:{other}"));

    project.write("ralph.toml", project.read("ralph.toml").replace(&table, &line));
    project.ralph(&["verify"]).exits(0).never_says("refused");
    assert!(project.worked().contains("check-other"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_network_is_open_unless_there_is_a_list() {
    let script = format!("{CLIENTS}try direct 'direct {}'; work; claim", listen());
    for (table, worked) in [("", "direct"), ("network = 'open'", "direct"), ("network = []", "")] {
        let project = Project::sandboxed(&script, "", table);
        project.ralph(&["run"]).exits(0);
        assert_eq!(project.worked(), worked);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn sockets_in_temporary_folders_and_the_homes_of_credentials_are_gone() {
    let script = r#"for name in tmp/agent home/.gnupg/agent home/listed; do
            try "$name" 'test -S "$OUTSIDE/$name"'
        done
        work; claim"#;
    let make = || {
        let project = Project::sandboxed(script, "", "");
        project.write("../home/.gnupg/key", "");
        for name in ["tmp/agent", "home/.gnupg/agent", "home/listed"] {
            UnixListener::bind(project.outside.join(name)).unwrap();
        }
        project
    };
    let all = "home/.gnupg/agent home/listed tmp/agent";
    assert_eq!(with_and_without(make, &[]), ["home/listed", all]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and perl"]
fn a_socket_that_is_no_file_is_out_of_reach() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    let name = format!("ralph-test-{}", std::process::id());
    let address = SocketAddr::from_abstract_name(&name).unwrap();
    let _listener = UnixListener::bind_addr(&address).unwrap();
    let client = format!(
        r#"exec perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; connect S, pack_sockaddr_un "\0{name}" or exit 1'"#
    );
    // With an open network it takes Landlock, from Linux 6.12 on.
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> =
        release.split('.').take(2).filter_map(|part| part.parse().ok()).collect();
    let open = (version[..] >= [6, 12][..]).then_some("");
    for table in open.into_iter().chain(["network = []"]) {
        let make = || {
            let project = Project::sandboxed("try reached client; work; claim", "", table);
            assert!(project.program("client", &client).allow("perl"));
            project
        };
        assert_eq!(with_and_without(make, &[]), ["", "reached"], "{table}");
    }
}
