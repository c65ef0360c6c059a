//! Each example checks its own answer. The manual's code that is no doctest must come from code that CI compiles.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ON_BOTH_BACK_ENDS: [&str; 8] =
    ["word_count", "own_parts", "hash_join", "order_book", "near_duplicates", "stacks", "bank", "revenue"];

/// On a machine that didn't build them, `LANEWORK_EXAMPLES` names their folder.
fn run(example: &str, device: &str) {
    let built = || Path::new(env!("CARGO_BIN_EXE_stacks")).with_file_name("");
    let folder = std::env::var_os("LANEWORK_EXAMPLES").map_or_else(built, PathBuf::from);
    let output = Command::new(folder.join(example)).arg(device).output().unwrap();
    let (said, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && said.contains("on one core"), "{example}: {said}{errors}");
    print!("{example}: {said}");
}

#[test]
fn the_examples_are_right_on_the_cpu() {
    ON_BOTH_BACK_ENDS.iter().for_each(|example| run(example, "cpu"));
}

#[test]
#[ignore = "needs a GPU"]
fn the_examples_are_right_on_the_gpu() {
    ON_BOTH_BACK_ENDS.iter().chain(&["kernel_in_a_string"]).for_each(|example| run(example, "cuda"));
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_does_not_compile_gets_the_compilers_message() {
    use lanework_cuckoo::{Device, Error, HEADERS, kernel};

    let (gpu, source) =
        (Device::cuda(0).unwrap(), "#include <lanework/cuckoo/cuckoo.hpp>\nint f() { return missing; }");
    let message = kernel::compile(&gpu, source, &[HEADERS]).unwrap_err().to_string();
    assert!(message.contains("kernel.cu(2)") && message.contains("missing"), "{message}");
    assert!(
        matches!(kernel::compile(&gpu, source, &[]), Err(Error::Compile(log)) if log.contains("cuckoo.hpp"))
    );
    assert!(matches!(kernel::compile(&Device::cpu(), source, &[HEADERS]), Err(Error::NoDevice(_))));
}

fn texts_in(folder: &str) -> impl Iterator<Item = String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
        .map(|path| fs::read_to_string(path).unwrap())
}

#[test]
fn the_manual_quotes_only_code_that_is_compiled() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let sources: Vec<_> =
        [".", "src/bin", "cuda/src"].into_iter().flat_map(texts_in).map(|text| squeezed(&text)).collect();
    let mut quotations = 0;
    let doctested = [
        include_str!("../../../docs/calls.md"),
        include_str!("../../../docs/relational.md"),
        include_str!("../../../docs/rows.md"),
        include_str!("../../../docs/saves.md"),
        include_str!("../../../docs/store.md"),
        include_str!("../../../docs/trees.md"),
    ];
    for page in texts_in("../../docs").filter(|page| !doctested.contains(&page.as_str())) {
        for (language, code) in
            page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
        {
            if ["cpp", "rust"].contains(&language) {
                assert!(
                    sources.iter().any(|source| source.contains(&squeezed(code))),
                    "no example has:\n{code}"
                );
                quotations += 1;
            }
        }
    }
    assert!(quotations > 0);
}
