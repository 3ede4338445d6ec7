//! The `nodevouch-node` binary, which the pods on every node run.
//!
//! Most of a reporter's resident memory is its program's code, and the kernel maps 64 KiB around each page that is used. So
//! a program without the operator and the other commands takes a quarter less.

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    nodevouch::node_main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("nodevouch-node runs only on Linux")
}
