//! Settings under which a property test tries the same cases on every run, and writes no files.

use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    Config { cases: 1000, rng_seed: RngSeed::Fixed(2181), failure_persistence: None, ..Config::default() }
}
