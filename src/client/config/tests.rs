//! What connection strings and options mean, and how faults in them are reported.

use super::*;
use crate::proto::{Code, Secret};

fn parse(text: &str, options: &[(&str, &str)]) -> Result<Config> {
    let options: Vec<_> = options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Config::parse(text.as_bytes(), &options)
}

#[track_caller]
fn refusal(text: &str, options: &[(&str, &str)]) -> String {
    let error = parse(text, options).expect_err(text);
    assert_eq!(error.code, Code::BADARGUMENTS);
    error.to_string()
}

fn proofs(config: &Config) -> Vec<&[u8]> {
    config.auth.iter().map(|credential| &credential.proof.0[..]).collect()
}

#[test]
fn a_bare_host_gets_every_default() {
    let expected = Config {
        servers: vec![Server { host: "localhost".into(), port: 2181 }],
        chroot: Chroot::default(),
        persistent: true,
        connect_timeout: Duration::from_secs(5),
        read_only: false,
        auth: vec![],
        sasl: None,
        tls: None,
        creator_acl: false,
        max_packet: 1_048_575,
        max_value: None,
        shuffle: true,
    };
    assert_eq!(parse("localhost", &[]), Ok(expected));
}

#[test]
fn addresses_are_read_as_people_type_them() {
    for (text, servers, chroot) in [
        ("b:2,a:1/app", "b:2 a:1", "/app"),
        (" a , b : 2 ,\r\n", "a:2181 b:2", "/"),
        ("\u{feff}\"a,b/app/\"\r\n", "a:2181 b:2181", "/app"),
        ("'a', 'b'", "a:2181 b:2181", "/"),
        ("ZK://A,ZooKeeper://B/App", "a:2181 b:2181", "/App"),
        ("a:1/app,b:2/app/", "a:1 b:2", "/app"),
        ("a,b,/app", "a:2181 b:2181", "/app"),
        ("a:2181:2181,b:2181", "a:2181 b:2181", "/"),
        ("a:1:3,b:3, c:2:3,d:3", "a:1 b:3 c:2 d:3", "/"),
        ("[::1]:1:2,[::2]:2,[::3]:2", "[::1]:1 [::2]:2 [::3]:2", "/"),
        ("a/?", "a:2181", "/"),
        ("a,A:2181,a:02181", "a:2181", "/"),
        ("stack_zk_1.local.,10.0.0.1:1", "stack_zk_1.local.:2181 10.0.0.1:1", "/"),
        ("[::1],[0:0::1]:2181,[FE80::1%eth0]:3", "[::1]:2181 [fe80::1%eth0]:3", "/"),
        ("a/app@v2/env=prod/größe", "a:2181", "/app@v2/env=prod/größe"),
    ] {
        let config = parse(text, &[]).expect(text);
        let listed: Vec<_> = config.servers.iter().map(Server::to_string).collect();
        assert_eq!((&*listed.join(" "), &*config.chroot.top()), (servers, chroot), "{text:?}");
    }
}

#[test]
fn a_fault_in_the_text_is_named() {
    for (text, cause) in [
        (" , ", "names no server"),
        ("/app", "names no server"),
        ("a,,b", "empty entry"),
        ("http://a", r#"scheme "http""#),
        ("a:65536", r#""a:65536" has a port"#),
        ("a:0", r#""a:0" has a port"#),
        ("a:-1", r#""a:-1" has a port"#),
        ("a:+1", r#""a:…" has a port"#),
        ("a:2888:3888", r#""a:…" has a port"#),
        ("a:2888:3888,b:2181", r#""a:…" has a port"#),
        ("a:2888:3888,b:2888:3888", r#""b:…" has a port"#),
        ("a:", r#""a:" has a port"#),
        (":2181", "has no host"),
        ("a:1 b:2", "separate servers with commas"),
        ("a;b", "separate servers with commas"),
        ("a\0b", r#""a\0…" has a character"#),
        ("a..b", "empty part"),
        ("2181", r#""2181" is neither"#),
        ("10.0.0.256", "is neither"),
        ("::1", r#""::1" needs brackets"#),
        ("1:2:3:4:5:6:7:8:2181", "needs brackets"),
        ("[::1", r#""[::1" lacks its closing bracket"#),
        ("[::1]2181", "lacks a colon"),
        ("[a]:1", "no IPv6 address"),
        ("a/x,b/y", r#""/x" and "/y" differ"#),
        ("a/x,b", r#""/x" must come after the last server"#),
        ("a/x//y", "chroot is not valid"),
        ("a/x&tls=1", "option tls must come after"),
        ("me:pw@a", "user:password@host"),
        ("a?timeout=1", r#"unknown option "timeout""#),
        ("a?tls", "tls has no value"),
        ("a?tls=maybe", "tls must be one of"),
        ("a?acl=all", "acl must be one of open, creator"),
        ("a?connect_timeout=5s", "connect_timeout must be a whole number of milliseconds"),
        ("a?connect_timeout=0", "connect_timeout must be"),
        ("a?max_packet=2147483648", "max_packet must be"),
        ("a?max_value=4k", "max_value must be a whole number of bytes"),
        ("a?tls=1&tls=0", "tls is given twice"),
        ("a?auth=me:pw;tls=1", "auth runs into another"),
        ("a?auth=me", "user:password"),
        ("a?auth=:pw", "user:password"),
        ("a?sasl_user=me", "needs sasl_password"),
        ("a?sasl_password=pw", "needs sasl_user"),
        ("a?sasl_user=%ff&sasl_password=pw", "sasl_user is not UTF-8"),
        ("a?tls=0&tls_ca=/ca", "tls_ca turns TLS on"),
        ("a?tls_key=/key", "needs tls_cert"),
    ] {
        let message = refusal(text, &[]);
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn every_option_is_read_from_the_query() {
    let text = "a?Persistent=No & connect_timeout = '250'&read_only=TRUE&acl=Creator&max_packet=4194304\
                &auth=you:p%26w+d&auth=me:a@b&auth=me:a@b&sasl_user=app&sasl_password=%20tls%3D1&tls_ca=/my%20ca&\
                max_value=512&";
    let config = parse(text, &[]).unwrap();
    assert_eq!((config.persistent, config.read_only, config.creator_acl), (false, true, true));
    assert_eq!((config.connect_timeout, config.max_packet), (Duration::from_millis(250), 4 << 20));
    assert_eq!(config.max_value, Some(512));
    assert_eq!(proofs(&config), [&b"me:a@b"[..], b"you:p&w+d"]);
    assert_eq!(config.sasl, Some(Login { user: "app".into(), password: Secret(" tls=1".into()) }));
    assert_eq!(config.tls, Some(TlsFiles { ca: Some("/my ca".into()), cert: None, key: None }));
}

#[test]
fn the_array_overrides_the_query_and_keeps_a_password_as_it_is() {
    let options = [("READ_ONLY", " off\r\n"), ("auth", "you: \"%26\" \n")];
    let config = parse("a?read_only=1&persistent=0&auth=me:pw", &options).unwrap();
    assert_eq!((config.read_only, config.persistent), (false, false));
    assert_eq!(proofs(&config), [b"you: \"%26\" "]);
}

#[test]
fn a_relative_file_is_fixed_to_the_working_directory() {
    let files = parse("a", &[("tls_cert", "me.pem")]).unwrap().tls.unwrap();
    assert_eq!(files.cert, Some(std::env::current_dir().unwrap().join("me.pem")));
}

#[test]
fn a_misplaced_password_is_not_shown() {
    for text in [
        "me:hunter2@a",
        "zk://me:1,hunter2!@a",
        "me:1/hunter2//@a",
        "me:1?hunter2=x@a",
        "a,me:hunter2",
        "a hunter2",
        "a/app&password=hunter2",
        "a/app auth=me:hunter2",
        "a?hunter2",
        "a?auth:me:hunter2",
        "a?auth=me:x&hunter2=y",
        "a?auth=hunter2",
        "a?tls=hunter2",
        "a?tls_ca=/ca?auth=me:hunter2",
    ] {
        let message = refusal(text, &[]);
        assert!(!message.contains("hunter2"), "{message}");
    }
    for option in [("me:hunter2", "1"), ("0", "hunter2"), ("tls_cert", "-----BEGIN PRIVATE KEY----- hunter2")] {
        let message = refusal("a", &[option]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn absurd_input_gets_a_short_message() {
    let long = "a".repeat(MAX_LENGTH + 1);
    for (message, cause) in [
        (refusal(&long, &[]), "longer than"),
        (refusal(&long[1..], &[]), "too long a name"),
        (refusal("a", &[("auth", &long)]), "longer than"),
        (refusal("a", &[("auth", "me:pw"); 65]), "more than 64 options"),
        (Config::parse(b"\xff\xfea\0", &[]).unwrap_err().to_string(), "not UTF-8"),
    ] {
        assert!(message.contains(cause) && message.len() < 200, "{message}");
    }
}
