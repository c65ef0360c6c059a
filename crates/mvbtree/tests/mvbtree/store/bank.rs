//! Threads move money between accounts in two trees, while others audit the total and an index.

use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Store, StoreSnapshot};
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, sized};

on_both_back_ends!(every_snapshot_balances);

const LEDGERS: [&str; 2] = ["checking", "savings"];
const OPENING_BALANCE: i64 = 1000;

/// A balance, a ledger's number and an account.
type Rank = (i64, u32, u32);

fn every_snapshot_balances(device: &Device) -> Result<()> {
    let (store, accounts) = (Store::new(device), sized(device, 2000, 50_000));
    for ledger in 0..2 {
        credit(&store, ledger, &counting(0..accounts), OPENING_BALANCE)?;
    }
    let is_open = Arc::new(());
    let outcomes = thread::scope(|threads| {
        let store = &store;
        let tellers = [1, 2, 3].map(|seed| {
            let is_open = is_open.clone();
            threads.spawn(move || {
                (serve(&store.on(&device.new_stream()?)?, accounts, Rng::with_seed(seed)), is_open).0
            })
        });
        let auditors = [(); 2].map(|()| {
            let is_open = Arc::downgrade(&is_open);
            threads.spawn(move || {
                let (store, mut last_version) = (store.on(&device.new_stream()?)?, 0);
                while is_open.strong_count() > 0 {
                    let snapshot = store.snapshot()?;
                    assert!(snapshot.version() >= std::mem::replace(&mut last_version, snapshot.version()));
                    audit(&snapshot, accounts)?;
                }
                Ok::<_, Error>(())
            })
        });
        drop(is_open);
        auditors.into_iter().try_for_each(|auditor| auditor.join().unwrap())?;
        tellers.into_iter().map(|teller| teller.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    // No commit was lost, and no failed transaction left a trace.
    let saved = store.tree::<u32, i64>("savings")?.sum(&[0], &[u32::MAX])?.to_vec()?;
    assert_eq!(saved, [accounts as i64 * OPENING_BALANCE + outcomes.into_iter().sum::<i64>()]);
    audit(&store.snapshot()?, accounts)?;
    LEDGERS.iter().try_for_each(|name| store.tree::<u32, i64>(name)?.validate())?;
    store.tree::<Rank, u32>("by balance")?.validate()
}

/// Returns what it moved into savings.
fn serve(store: &Store, accounts: usize, mut random: Rng) -> Result<i64> {
    let (mut saved, mut failures) = (0, 0);
    let transfers = if is_under_sanitizer() { 8 } else { 80 };
    for number in 0..transfers {
        let (count, from) = ([1, 30, accounts / 4][random.usize(..3)], random.u32(..2));
        let amount = if number % 4 == 3 { 1000 * OPENING_BALANCE } else { random.i64(1..200) };
        let [payers, payees] = [(); 2].map(|()| random.choose_multiple(0..accounts as u32, count));
        match store.transaction(|| {
            credit(store, 1 - from, &payees, amount).and_then(|()| credit(store, from, &payers, -amount))
        }) {
            Ok(()) => saved += count as i64 * if from == 0 { amount } else { -amount },
            Err(error) if error == overdrawn() => failures += 1,
            Err(error) => return Err(error),
        }
    }
    assert!((transfers / 4..transfers).contains(&failures), "{failures} failures");
    Ok(saved)
}

fn overdrawn() -> Error {
    Error::InvalidInput("an account is overdrawn".into())
}

/// It finds an overdraft only after its writes.
fn credit(store: &Store, ledger: u32, accounts: &[u32], amount: i64) -> Result<()> {
    let (balances, index) =
        (store.tree::<u32, i64>(LEDGERS[ledger as usize])?, store.tree::<Rank, u32>("by balance")?);
    let (old, ledgers) = (balances.get(accounts)?, vec![ledger; accounts.len()]);
    let new = Vec::from_iter(old.values().to_vec()?.into_iter().map(|balance| balance + amount));
    index.erase((old.values(), &ledgers, accounts))?;
    balances.insert(accounts, &new)?;
    index.insert((&new, &ledgers, accounts), accounts)?;
    if index.count(&[(i64::MIN, 0, 0)], &[(-1, u32::MAX, u32::MAX)])?.to_vec()? == [0] {
        Ok(())
    } else {
        Err(overdrawn())
    }
}

fn audit(snapshot: &StoreSnapshot, accounts: usize) -> Result<()> {
    let (mut total, mut expected) = (0, Vec::new());
    for (ledger, name) in (0..).zip(LEDGERS) {
        let balances = snapshot.tree::<u32, i64>(name)?;
        total += balances.sum(&[0], &[u32::MAX])?.to_vec()?[0];
        let pairs = balances.export()?.to_vec()?.into_iter();
        expected.extend(pairs.map(|(account, balance)| ((balance, ledger, account), account)));
    }
    expected.sort_unstable();
    assert_eq!((total, expected.len()), (2 * accounts as i64 * OPENING_BALANCE, 2 * accounts));
    assert!(expected[0].0.0 >= 0, "an overdraft was seen");
    assert!(snapshot.tree::<Rank, u32>("by balance")?.export()?.to_vec()? == expected, "the index is torn");
    Ok(())
}
