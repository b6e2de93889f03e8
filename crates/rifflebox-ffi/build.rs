//! How the shared library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // Before 1.0, each minor release may change the interface.
        let [major, minor] = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR")];
        println!("cargo::rustc-link-arg=-Wl,-soname,librifflebox.so.{major}.{minor}");
        // ONNX Runtime closes a library with its session, but our threads and operators live on.
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
}
