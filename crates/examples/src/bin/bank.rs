//! A store with two tables and an index. Tellers move money in transactions, of which some fail, while an auditor checks the
//! total and the index in snapshots, and waits for none of them.

use std::collections::BTreeSet;
use std::thread;

use anyhow::{Result, ensure};
use fastrand::Rng;
use lanework_examples::{device, report, sized, timed_once};
use lanework_mvbtree::{Store, StoreSnapshot};

const LEDGERS: [&str; 2] = ["checking", "savings"];
const OPENING_BALANCE: i32 = 1000;

/// The index's key: a balance, and twice the account plus its ledger's number.
type Rank = (i32, u32);

/// Each payer gives `amount` to a payee in the other ledger.
struct Transfer {
    from: usize,
    payers: Vec<u32>,
    payees: Vec<u32>,
    amount: i32,
}

fn main() -> Result<()> {
    let device = device()?;
    let (store, accounts) = (Store::new(&device), sized(&device, 1 << 14, 1 << 21));
    for ledger in 0..2 {
        credit(&store, ledger, &Vec::from_iter(0..accounts), OPENING_BALANCE)?;
    }
    let queues = [1, 2].map(|seed| draw_transfers(accounts, Rng::with_seed(seed)));

    let (committed, ours) = timed_once(|| {
        thread::scope(|threads| {
            let tellers = queues
                .each_ref()
                .map(|queue| threads.spawn(|| serve(&store.on(&device.new_stream()?)?, queue)));
            while !tellers.iter().all(|teller| teller.is_finished()) {
                audit(&store.snapshot()?, accounts)?;
            }
            tellers
                .into_iter()
                .map(|teller| teller.join().expect("no teller panics"))
                .collect::<Result<Vec<_>>>()
        })
    });
    let committed = committed?.concat();
    audit(&store.snapshot()?, accounts)?;

    let (expected, simple) = timed_once(|| replay(&committed, accounts));
    let index = store.tree::<Rank, u32>("by balance")?.export()?.to_vec()?;
    ensure!(index.into_iter().map(|(rank, _)| rank).eq(expected), "the balances are wrong");
    report(&format!("Committing {} of {} transactions", committed.len(), 2 * queues[0].len()), ours, simple);
    Ok(())
}

/// Every fifth is more than its payers have.
fn draw_transfers(accounts: u32, mut random: Rng) -> Vec<Transfer> {
    let draw = |number| {
        let mut every_16th = || Vec::from_iter((0..accounts / 16).map(|group| 16 * group + random.u32(..16)));
        let (payers, payees) = (every_16th(), every_16th());
        let amount = if number % 5 == 4 { 100 * OPENING_BALANCE } else { random.i32(1..100) };
        Transfer { from: random.usize(..2), payers, payees, amount }
    };
    (0..20).map(draw).collect()
}

/// Returns the transfers that were committed.
fn serve<'a>(store: &Store, queue: &'a [Transfer]) -> Result<Vec<&'a Transfer>> {
    let mut committed = Vec::new();
    for transfer in queue {
        let transaction = store.begin()?;
        credit(store, 1 - transfer.from, &transfer.payees, transfer.amount)?;
        credit(store, transfer.from, &transfer.payers, -transfer.amount)?;
        // A transaction reads its own writes, and no other thread sees them.
        let overdrafts = store.tree::<Rank, u32>("by balance")?.count(&[(i32::MIN, 0)], &[(-1, u32::MAX)])?;
        if overdrafts.to_vec()? == [0] {
            transaction.commit();
            committed.push(transfer);
        } else {
            transaction.undo()?;
        }
    }
    Ok(committed)
}

fn credit(store: &Store, ledger: usize, accounts: &[u32], amount: i32) -> Result<()> {
    let (balances, index) =
        (store.tree::<u32, i32>(LEDGERS[ledger])?, store.tree::<Rank, u32>("by balance")?);
    let old = balances.get(accounts)?;
    let new = Vec::from_iter(old.values().to_vec()?.into_iter().map(|balance| balance + amount));
    let owners = Vec::from_iter(accounts.iter().map(|account| 2 * account + ledger as u32));
    balances.insert(accounts, &new)?;
    index.erase((old.values(), &owners))?;
    Ok(index.insert((&new, &owners), accounts)?)
}

fn audit(snapshot: &StoreSnapshot, accounts: u32) -> Result<()> {
    let (index, mut total) = (snapshot.tree::<Rank, u32>("by balance")?, 0);
    ensure!(index.len()? == 2 * u64::from(accounts), "the index has the wrong size");
    for (ledger, name) in (0..).zip(LEDGERS) {
        let balances = snapshot.tree::<u32, i32>(name)?;
        total += balances.sum(&[0], &[u32::MAX])?.to_vec()?[0];
        let owners = Vec::from_iter((0..accounts).map(|account| 2 * account + ledger));
        let is_indexed = index.contains((balances.export()?.values(), &owners))?.to_vec()?;
        ensure!(!is_indexed.contains(&false), "the index disagrees with {name}");
    }
    ensure!(total == 2 * i64::from(accounts) * i64::from(OPENING_BALANCE), "the total is {total}");
    Ok(())
}

/// The index after these transfers, whose order doesn't matter.
fn replay(transfers: &[&Transfer], accounts: u32) -> BTreeSet<Rank> {
    let mut balances = vec![OPENING_BALANCE; 2 * accounts as usize];
    let mut index = BTreeSet::from_iter(balances.iter().copied().zip(0..));
    for Transfer { from, payers, payees, amount } in transfers {
        for (ledger, accounts, amount) in [(*from, payers, -amount), (1 - from, payees, *amount)] {
            for owner in accounts.iter().map(|&account| 2 * account as usize + ledger) {
                index.remove(&(balances[owner], owner as u32));
                balances[owner] += amount;
                index.insert((balances[owner], owner as u32));
            }
        }
    }
    index
}
