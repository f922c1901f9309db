//! Tells the crate which PHP it is built for, keeps the library mapped once it is loaded, and turns the stubs into Rust.

#[cfg(feature = "php")]
#[path = "build/declarations.rs"]
mod declarations;
#[cfg(feature = "php")]
#[path = "build/stubs.rs"]
mod stubs;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    #[cfg(feature = "php")]
    if let Err(problem) = configure_php().and_then(|()| declarations::generate()) {
        println!("cargo::error={problem}");
    }
}

#[cfg(feature = "php")]
fn configure_php() -> Result<(), Box<dyn std::error::Error>> {
    use ext_php_rs_build as php;

    php::emit_rerun_if_env_changed();
    php::emit_check_cfg();
    let info = php::PHPInfo::get(&php::find_php()?)?;
    if info.thread_safety()? {
        println!("cargo:rustc-cfg=php_zts");
    }
    println!("cargo:rustc-check-cfg=cfg(php_clock_timer)");
    if info.get_key("Zend Max Execution Timers") == Some("enabled") {
        println!("cargo:rustc-cfg=php_clock_timer");
    }
    php::emit_php_cfg_flags(info.zend_version()?.try_into()?);
    // Fork handlers, signal handlers and thread-local destructors must never point into an
    // unloaded library.
    println!("cargo:rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
