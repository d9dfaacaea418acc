//! The `planetfall` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    planetfall::main()
}
