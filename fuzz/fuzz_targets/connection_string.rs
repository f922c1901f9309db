//! Feeds the parser a connection string, then option names and values, with the byte 1 between them.
#![no_main]

use zk_rs::client::Config;
use zk_rs::proto::Code;

const PASSWORD: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.split(|&byte| byte == 1);
    let text = parts.next().unwrap_or_default();
    let options: Vec<_> = std::iter::from_fn(|| Some((parts.next()?.to_vec(), parts.next()?.to_vec()))).collect();

    let outcome = Config::parse(text, &options);
    match &outcome {
        Ok(config) => {
            let servers: Vec<_> = config.servers.iter().map(ToString::to_string).collect();
            let again = Config::parse(servers.join(",").as_bytes(), &[]).expect("printed servers parse");
            assert_eq!(again.servers, config.servers);
        }
        Err(error) => {
            assert_eq!(error.code, Code::BADARGUMENTS);
            assert!(!error.to_string().contains(char::is_control), "{error:?}");
        }
    }

    // Whatever is in front of it, a password stays hidden. The fuzzer can learn the word, and use it as a host name.
    if !String::from_utf8_lossy(input).to_lowercase().contains(PASSWORD) && !format!("{outcome:?}").contains(PASSWORD) {
        let text = [text, format!("&auth=me:{PASSWORD}&{PASSWORD}=@{PASSWORD}").as_bytes()].concat();
        let shown = format!("{:?}", Config::parse(&text, &options));
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
});
