//! Compiles the one kernel that needs no structure, and passes the shared headers on.

fn main() {
    lanework_build::Library::new("lanework_testing")
        .headers("cuda/include")
        .source("cuda/src/count_up.cu")
        .build();
}
