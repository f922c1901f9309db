//! Properties of the connection-string parser.

mod seeded;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use proptest::{collection::vec, prelude::*, sample::select};
use zk_rs::client::{Config, Server};
use zk_rs::proto::Code;

/// No generated text holds this by chance.
const PASSWORD: &str = "QZX";

fn server() -> impl Strategy<Value = Server> {
    let host = prop_oneof![
        "[a-z][a-z0-9_-]{0,8}(\\.[a-z0-9]{1,5}){0,2}",
        any::<std::net::IpAddr>().prop_map(|address| address.to_string()),
    ];
    (host, prop_oneof![Just(2181), 1..=u16::MAX]).prop_map(|(host, port)| Server { host, port })
}

/// A server, and one of the ways to type it.
fn typed_server() -> impl Strategy<Value = (Server, String)> {
    let scheme = select(&["", "zk://", "zookeeper://"][..]);
    (server(), scheme, any::<[bool; 2]>(), "[ \t\r\n]{0,2}").prop_map(|(server, scheme, [short, loud], space)| {
        let text = format!("{scheme}{server}");
        let text = text.strip_suffix(":2181").filter(|_| short).unwrap_or(&text);
        let text = if loud { text.to_uppercase() } else { text.into() };
        (server, format!("{space}{text}{space}"))
    })
}

/// Text made of the parser's own tokens, which gets much further than random bytes.
fn jumble() -> impl Strategy<Value = String> {
    const TOKENS: &str = "zk:// a b.c 1 :2181 [::1] : , / ? & = @ % %0a [ ] ' \" ; \0 \n é tls tls_ca auth=a:b on";
    vec(select(TOKENS.split(' ').chain([" "]).collect::<Vec<_>>()), 0..10).prop_map(|tokens| tokens.concat())
}

fn shown(text: &str) -> String {
    format!("{:?}", Config::parse(text.as_bytes(), &[]))
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn spelling_does_not_change_the_meaning(
        typed in vec(typed_server(), 1..5),
        chroot in "(/[a-zA-Z0-9_@-]{1,6}){0,3}",
        chroot_on_each: bool,
        quote in "[\"']?",
        end in "[/,]?\r?\n?",
    ) {
        let (mut servers, entries): (Vec<_>, Vec<_>) = typed.into_iter().unzip();
        let separator = if chroot_on_each { format!("{chroot},") } else { ",".into() };
        let text = format!("{quote}{}{chroot}{end}{quote}\n", entries.join(&separator));
        let config = Config::parse(text.as_bytes(), &[])?;

        let mut seen = std::collections::HashSet::new();
        servers.retain(|server| seen.insert(server.clone()));
        prop_assert_eq!(config.servers, servers);
        prop_assert_eq!(&*config.chroot.top(), if chroot.is_empty() { "/" } else { &chroot });
    }

    #[test]
    fn any_password_survives_percent_encoding(password in vec(any::<u8>(), 0..20)) {
        let text = format!("a?auth=me:{}", percent_encode(&password, NON_ALPHANUMERIC));
        prop_assert_eq!(&Config::parse(text.as_bytes(), &[])?.auth[0].proof.0, &[b"me:", &password[..]].concat());
    }

    #[test]
    fn a_refusal_is_one_clean_line(text in jumble(), name in jumble(), value in jumble(), with_option: bool) {
        let options = Vec::from_iter(with_option.then(|| (name.into_bytes(), value.into_bytes())));
        match Config::parse(text.as_bytes(), &options) {
            Ok(config) => prop_assert!(!config.servers.is_empty()),
            Err(error) => {
                prop_assert_eq!(error.code, Code::BADARGUMENTS);
                prop_assert!(!error.to_string().contains(char::is_control), "{:?}", error);
            }
        }
    }

    #[test]
    fn a_password_in_an_option_is_never_shown(
        front in jumble(),
        option in "[?&; ](auth=me:|sasl_user=me&sasl_password=)",
        inside in "[&@=:/?,;% a-c]{0,4}",
    ) {
        let shown = shown(&format!("{front}{option}{PASSWORD}{inside}{PASSWORD}"));
        prop_assert!(!shown.to_uppercase().contains(PASSWORD), "{}", shown);
    }

    #[test]
    fn a_password_in_front_of_the_host_is_never_shown(
        scheme in "(zk://)?",
        inside in "[&@=:/?,;% a-c]{0,4}",
        server in server(),
    ) {
        let shown = shown(&format!("{scheme}me:{PASSWORD}{inside}{PASSWORD}@{server}"));
        prop_assert!(shown.starts_with("Err") && !shown.to_uppercase().contains(PASSWORD), "{}", shown);
    }
}
