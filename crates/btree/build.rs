//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    let mut library = lanework_build::Library::new("lanework_btree")
        .headers("cuda/include")
        .source("cuda/src/btree.cu")
        .source("cuda/src/keys.cu");
    if cfg!(feature = "wide-keys") {
        library = library.source("cuda/src/wide_keys.cu");
    }
    if cfg!(feature = "string-keys") {
        library = library.source("cuda/src/string_keys.cu");
    }
    library.build();
}
