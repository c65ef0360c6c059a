//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    lanework_build::Library::new("lanework_select")
        .headers("cuda/include")
        .source("cuda/src/select.cu")
        .build();
}
