//! The `nodevouch-node` binary, which the pods on every node run.
//!
//! Most of a reporter's resident memory is code, including whatever lies near the code that it runs. Without the operator
//! and the command line beside it, the reporter takes a fifth less memory.

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    nodevouch::node_main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), &'static str> {
    Err("nodevouch-node runs only on Linux")
}
