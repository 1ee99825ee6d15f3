//! Refuses a kernel that could reach past its crate: replace the clock, run before `main`, or end the runner early.

const BANNED: &str = "asm export_name extern global_allocator global_asm include link_section \
                      naked_asm no_mangle process";

fn main() {
    println!("cargo:rerun-if-changed=kernel.rs");
    let source = std::fs::read_to_string("kernel.rs").expect("kernel.rs has to be UTF-8 text");
    for (number, line) in source.lines().enumerate() {
        let code = match line.split_once("//") {
            // Only where no string or block comment can end after the slashes.
            Some((code, rest)) if !rest.contains('"') && !line.contains("*/") => code,
            _ => line,
        };
        let mut words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        if let Some(word) = words.find(|word| BANNED.split(' ').any(|banned| banned == *word)) {
            let line = number + 1;
            eprintln!("kernel.rs:{line}: error: a kernel may not use the word `{word}`");
            std::process::exit(1);
        }
    }
}
