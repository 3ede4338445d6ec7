//! The `nodevouch` binary.

fn main() -> std::process::ExitCode {
    nodevouch::main()
}
