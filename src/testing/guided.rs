//! Hands a parser to libFuzzer, which is guided by coverage. docs/testing.md has the command that links it.

use std::{
    cell::Cell,
    ffi::{CString, c_char, c_int},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr::NonNull,
};

type Parser = dyn FnMut(&[u8]) -> bool;

thread_local! {
    static PARSER: Cell<Option<NonNull<Parser>>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *mut *const c_char,
        try_input: extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

/// Ends the process. An input that fails is saved in the working folder.
pub fn run(seconds: u64, samples: &[Vec<u8>], parse: &mut dyn FnMut(&[u8]) -> bool) -> ! {
    let corpus = tempfile::tempdir().unwrap();
    for (number, sample) in samples.iter().enumerate() {
        std::fs::write(corpus.path().join(number.to_string()), sample).unwrap();
    }
    let time = format!("-max_total_time={seconds}");
    let words = [
        "fuzz",
        &time,
        "-timeout=10",
        "-print_final_stats=1",
        corpus.path().to_str().unwrap(),
    ];
    let words = words.map(|word| CString::new(word).unwrap());
    let mut arguments = words.each_ref().map(|word| word.as_ptr());
    // SAFETY: this function never returns, so the parser and the arguments outlive their uses.
    let status = unsafe {
        PARSER.set(Some(std::mem::transmute::<NonNull<_>, NonNull<Parser>>(
            NonNull::from(parse),
        )));
        LLVMFuzzerRunDriver(
            &mut (words.len() as c_int),
            &mut arguments.as_mut_ptr(),
            try_input,
        )
    };
    std::process::exit(status)
}

extern "C" fn try_input(bytes: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer calls this on the thread that set the parser, with bytes that last for the call.
    let (parse, input) = unsafe {
        (
            PARSER.get().unwrap().as_mut(),
            std::slice::from_raw_parts(bytes, length),
        )
    };
    if catch_unwind(AssertUnwindSafe(|| parse(input))).is_err() {
        std::process::abort();
    }
    0
}
