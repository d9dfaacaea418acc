//! The `planetfall` command.

use std::process::ExitCode;

/// The system's allocator spends a third of a load in page faults. This one replaces `malloc`, as
/// AddressSanitizer does, so it must stay out of the library and its unit tests.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    planetfall::main()
}
