//! The C++ concurrency tests. Faults are planted in a copy of the headers, so the real ones carry no test switches.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::shell::{Run, build_folder, command, files_under, host_compiler, root};

#[derive(Clone, Copy, Debug)]
enum Harness {
    SeededScheduler,
    ThreadSanitizer,
}

struct Fault {
    name: &'static str,
    header: &'static str,
    sound: &'static str,
    faulty: &'static str,
    caught_by: Harness,
    /// A program in `cuda/tests`, and the start of its scenario's name.
    scenario: (&'static str, &'static str),
}

const EARLY_FREE: Fault = Fault {
    name: "an early free",
    header: "epoch/include/lanework/epoch/epoch.hpp",
    sound: "% 2]) != 0) return false;",
    faulty: "% 2]) == ~0u) return false;",
    caught_by: Harness::SeededScheduler,
    scenario: ("trees", "versioned tree"),
};

const UNCHECKED_MISS: Fault = Fault {
    name: "a miss that ignores moves",
    header: "cuckoo/include/lanework/cuckoo/detail/read.hpp",
    sound: "after == before",
    faulty: "after >= before",
    caught_by: Harness::SeededScheduler,
    scenario: ("cuckoo", "cuckoo map, a restless key"),
};

const LATE_STAMP: Fault = Fault {
    name: "a stamp that is published after the contents",
    header: "mvbtree/include/lanework/mvbtree/detail/history.hpp",
    sound: "atomic::store<Order::release>(versions::stamp_word(live), now);",
    faulty: "",
    caught_by: Harness::SeededScheduler,
    scenario: ("snapshots", "beside bulk writes, 32"),
};

const FAULTS: [Fault; 16] = [
    Fault {
        name: "a first row that isn't withdrawn",
        header: "relational/include/lanework/relational/detail/factorize.hpp",
        sound: "firsts.remove(claim.displaced);",
        faulty: "firsts.add(row, 0);",
        caught_by: Harness::SeededScheduler,
        scenario: ("tables", "a join of numbers"),
    },
    Fault {
        name: "a node that is linked with no release",
        header: "skiplist/include/lanework/skiplist/detail/list.hpp",
        sound: "compare_exchange<Order::acq_rel>",
        faulty: "compare_exchange<Order::relaxed>",
        caught_by: Harness::ThreadSanitizer,
        scenario: ("skiplist", "skip list"),
    },
    Fault {
        name: "a torn read",
        header: "tile/include/lanework/tile/node_lock.hpp",
        sound: "(word()) == seen_.bits();",
        faulty: "(word()) >= seen_.bits();",
        ..EARLY_FREE
    },
    EARLY_FREE,
    // In a tree, real threads could follow a reused block's links for ever.
    Fault { caught_by: Harness::ThreadSanitizer, scenario: ("parts", "epoch"), ..EARLY_FREE },
    Fault {
        name: "a range that is not checked",
        header: "btree/include/lanework/btree/detail/reader.hpp",
        sound: "sum == read_set.status_sum;",
        faulty: "sum >= read_set.status_sum;",
        ..EARLY_FREE
    },
    Fault {
        name: "a relaxed unpin",
        sound: "count_together<Order::release, -1>",
        faulty: "count_together<Order::relaxed, -1>",
        caught_by: Harness::ThreadSanitizer,
        scenario: ("parts", "epoch"),
        ..EARLY_FREE
    },
    LATE_STAMP,
    Fault {
        name: "a leaf that is loaded after its stamp",
        sound: "if (has_changed) {",
        faulty: "leaf = Tree::Leaf::template load<Load::fenced>(tile, live); if (has_changed) {",
        scenario: ("snapshots", "beside concurrent writes, 32"),
        ..LATE_STAMP
    },
    Fault {
        name: "a reader that trusts a torn index",
        header: "btree/include/lanework/btree/detail/reader.hpp",
        sound: "!is_left && key >= page.low",
        faulty: "!is_left",
        ..LATE_STAMP
    },
    Fault {
        name: "a long range whose cuts don't meet",
        header: "btree/include/lanework/btree/batch/long_ranges.hpp",
        sound: "if (before.range == own.range) lows_[i] = before.key;",
        faulty: "",
        ..LATE_STAMP
    },
    UNCHECKED_MISS,
    Fault {
        name: "a move that clears before it copies",
        header: "cuckoo/include/lanework/cuckoo/detail/evict.hpp",
        sound: "// Passes on whatever",
        faulty: "atomic::store_fenced_element(table.slots(from) + escape.slot, successor); //",
        ..UNCHECKED_MISS
    },
    Fault {
        name: "a move that doesn't wait for pins",
        header: "cuckoo/include/lanework/cuckoo/detail/pins.hpp",
        sound: "seen % kBlocker != 0;",
        faulty: "seen == ~0ull;",
        scenario: ("cuckoo", "cuckoo map, a hot key"),
        ..UNCHECKED_MISS
    },
    Fault {
        name: "an overflow into an unlocked bucket",
        header: "cuckoo/include/lanework/cuckoo/detail/write.hpp",
        sound: "overflows && !locks_second_first_",
        faulty: "overflows && locks_second_first_",
        scenario: ("cuckoo", "cuckoo map, 64"),
        ..UNCHECKED_MISS
    },
    Fault {
        name: "a displacement that passes a resident in mid-move",
        header: "cuckoo/include/lanework/cuckoo/batch/displace.hpp",
        sound: "copy.slot == nullptr || other == tried.bucket",
        faulty: "!copy.is_new",
        scenario: ("cuckoo", "cuckoo map, a batch's claims"),
        ..UNCHECKED_MISS
    },
];

pub fn check(seeds: u64) -> Result<()> {
    let (cuda, out) = (root().join("cuda"), build_folder().join("concurrency"));
    fs::create_dir_all(&out)?;
    for example in files_under(&cuda, &["cpp"])?
        .iter()
        .filter(|path| path.parent().is_some_and(|folder| folder.ends_with("examples")))
    {
        host_compiler(&cuda)?.arg(example).arg("-o").arg(out.join("example")).run()?;
        command(out.join("example")).run()?;
    }
    for harness in [Harness::SeededScheduler, Harness::ThreadSanitizer] {
        println!("{harness:?}:");
        for program in ["parts", "trees", "snapshots", "strings", "cuckoo", "skiplist", "tables"] {
            test_command(&compile(program, &cuda, harness, &out)?, harness, seeds).run()?;
        }
    }
    for fault in &FAULTS {
        let (program, scenario) = fault.scenario;
        let program = compile(program, &plant(fault, &out)?, fault.caught_by, &out)?;
        let output = test_command(&program, fault.caught_by, seeds.max(50_000)).arg(scenario).output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        // Failing for any other reason doesn't count.
        let is_caught = report.contains("wrong answer") || report.contains("data race");
        ensure!(is_caught, "{:?} missed {}:\n{report}", fault.caught_by, fault.name);
        println!("{:?} caught {}.", fault.caught_by, fault.name);
    }
    Ok(())
}

fn compile(name: &str, cuda: &Path, harness: Harness, out: &Path) -> Result<PathBuf> {
    let flags: &[&str] = match harness {
        Harness::SeededScheduler => &["-DLW_SEEDED_SCHEDULER"],
        // GCC warns that the sanitizer ignores fences, which `Order::fenced` makes up for.
        Harness::ThreadSanitizer => &["-fsanitize=thread", "-g1", "-Wno-unknown-warning-option", "-Wno-tsan"],
    };
    let program = out.join(name);
    host_compiler(cuda)?
        .arg("-O1")
        .args(flags)
        .arg(root().join(format!("cuda/tests/{name}.cpp")))
        .args(cfg!(target_os = "linux").then_some("-latomic"))
        .arg("-o")
        .arg(&program)
        .run()?;
    Ok(program)
}

fn test_command(program: &Path, harness: Harness, seeds: u64) -> std::process::Command {
    let mut test = command(program);
    // Real threads take much longer to start than fibers.
    let runs = if matches!(harness, Harness::ThreadSanitizer) { seeds / 10 } else { seeds };
    test.arg(runs.to_string()).env("TSAN_OPTIONS", "halt_on_error=1");
    test
}

/// Returns a copy of the `cuda` folder with the fault in it.
fn plant(fault: &Fault, out: &Path) -> Result<PathBuf> {
    let (cuda, copy) = (root().join("cuda"), out.join("planted"));
    for header in files_under(&cuda, &["h", "hpp"])? {
        let destination = copy.join(header.strip_prefix(&cuda)?);
        fs::create_dir_all(destination.parent().unwrap_or(&copy))?;
        fs::copy(header, destination)?;
    }
    let text = fs::read_to_string(copy.join(fault.header))?;
    ensure!(
        text.matches(fault.sound).count() == 1,
        "{} no longer has one place for {}",
        fault.header,
        fault.name
    );
    fs::write(copy.join(fault.header), text.replace(fault.sound, fault.faulty))?;
    Ok(copy)
}
