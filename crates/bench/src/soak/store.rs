//! The steps on a store that all threads share. Each moves money among its own accounts, in transactions over three trees, and
//! checks everybody's in snapshots.

use anyhow::{Result, ensure};
use fastrand::Rng;
use lanework_mvbtree::{Store, StoreSnapshot, VersionedBTree};

use super::{Exercise, Seat};

/// Transactions take turns, so larger ones would leave most threads waiting.
const MOST_ACCOUNTS_EACH: u32 = 1 << 13;

const BALANCES: &str = "balances";
const BY_BALANCE: &str = "by balance";
const STATEMENTS: &str = "statements";

/// An account and its balance. No tree has one whose balance is 0.
type Account = (u32, i64);

pub struct Bank {
    store: Store,
    balances: VersionedBTree<u32, i64>,
    by_balance: VersionedBTree<(i64, u32), u32>,
    statements: VersionedBTree<Vec<u8>, i64>,
    seat: Seat,
    /// The balances of this thread's accounts, which add up to 0.
    own: Vec<i64>,
    held: Option<(StoreSnapshot, Vec<i64>)>,
}

/// Each tree's keys for some accounts.
#[derive(Default)]
struct Columns {
    ids: Vec<u32>,
    balances: Vec<i64>,
    addresses: Vec<String>,
}

impl Columns {
    fn of(accounts: impl IntoIterator<Item = Account>) -> Self {
        let mut columns = Self::default();
        for (id, balance) in accounts.into_iter().filter(|&(_, balance)| balance != 0) {
            columns.ids.push(id);
            columns.balances.push(balance);
            columns.addresses.push(format!("https://bank.example/accounts/{id}/{balance}"));
        }
        columns
    }
}

impl Bank {
    pub fn new(store: Store, seat: Seat) -> Result<Self> {
        Ok(Self {
            balances: store.tree(BALANCES)?,
            by_balance: store.tree(BY_BALANCE)?,
            statements: store.tree(STATEMENTS)?,
            store,
            seat,
            own: vec![0; seat.keys_each.min(MOST_ACCOUNTS_EACH) as usize],
            held: None,
        })
    }

    fn id(&self, slot: usize) -> u32 {
        slot as u32 * self.seat.threads + self.seat.thread
    }

    fn check_own(
        &self,
        expected: &[i64],
        get: impl FnOnce(&[u32]) -> Result<Vec<Option<i64>>>,
    ) -> Result<usize> {
        let ids = Vec::from_iter((0..expected.len()).map(|slot| self.id(slot)));
        let expected = expected.iter().map(|&balance| (balance != 0).then_some(balance));
        ensure!(get(&ids)?.into_iter().eq(expected), "a thread's own balances are wrong");
        Ok(ids.len())
    }

    fn check_present(&self, expected: &[i64]) -> Result<usize> {
        self.check_own(expected, |ids| Ok(self.balances.get(ids)?.to_vec()?))
    }

    /// A third of these are undone, after any of their writes.
    fn transfer(&mut self, rng: &mut Rng) -> Result<usize> {
        let (mut after, slots) = (self.own.clone(), self.own.len());
        for _ in 0..1 << rng.u32(..=slots.ilog2()) {
            let (from, to) = (rng.usize(..slots), rng.usize(..slots));
            // Emptying an account erases it.
            let amount = if rng.bool() { after[from] } else { rng.i64(1..1000) };
            after[from] -= amount;
            after[to] += amount;
        }
        let changed = (0..slots).filter(|&slot| after[slot] != self.own[slot]);
        let [old, new] = [&self.own, &after]
            .map(|balances| Columns::of(changed.clone().map(|slot| (self.id(slot), balances[slot]))));
        let writes: [&dyn Fn() -> lanework_core::Result<()>; 6] = [
            &|| self.balances.erase(&old.ids),
            &|| self.by_balance.erase((&old.balances, &old.ids)),
            &|| self.statements.erase(&old.addresses),
            &|| self.by_balance.insert((&new.balances, &new.ids), &new.ids),
            &|| self.statements.insert(&new.addresses, &new.balances),
            &|| self.balances.insert(&new.ids, &new.balances),
        ];

        let (transaction, commits) = (self.store.begin()?, rng.u32(..3) != 0);
        let made = if commits { writes.len() } else { rng.usize(1..=writes.len()) };
        writes[..made].iter().try_for_each(|write| write())?;
        if made == writes.len() && rng.u32(..4) == 0 {
            self.check_present(&after)?;
        }
        if commits {
            transaction.commit();
            self.own = after;
        } else {
            transaction.undo()?;
        }
        Ok(made * old.ids.len().max(new.ids.len()))
    }

    fn check_snapshot(&self, snapshot: &StoreSnapshot, own: &[i64], rng: &mut Rng) -> Result<usize> {
        let balances = snapshot.tree::<u32, i64>(BALANCES)?;
        let by_balance = snapshot.tree::<(i64, u32), u32>(BY_BALANCE)?;
        let statements = snapshot.tree::<Vec<u8>, i64>(STATEMENTS)?;
        ensure!(balances.sum(&[0], &[u32::MAX])?.to_vec()? == [0], "the balances don't add up to 0");
        let lens = [balances.len()?, by_balance.len()?, statements.len()?];
        ensure!(lens == [lens[0]; 3], "the trees have {lens:?} accounts");

        let (end, limit) = (rng.u32(..self.id(own.len())), rng.u64(1..=own.len() as u64));
        let some = Columns::of(balances.range_descending(&[0], &[end], limit)?.to_vec()?.concat());
        let indexed = by_balance.get((&some.balances, &some.ids))?.to_vec()?;
        ensure!(indexed.into_iter().eq(some.ids.iter().copied().map(Some)), "the index lacks an account");
        let stated = statements.get(&some.addresses)?.to_vec()?;
        ensure!(
            stated.into_iter().eq(some.balances.iter().copied().map(Some)),
            "an account has no statement"
        );
        Ok(3 * some.ids.len() + self.check_own(own, |ids| Ok(balances.get(ids)?.to_vec()?))?)
    }

    /// The other threads' transactions go on meanwhile.
    fn save_and_load(&self, rng: &mut Rng) -> Result<usize> {
        let folder = tempfile::tempdir()?;
        self.store.snapshot()?.save(folder.path())?;
        let loaded = Store::load(folder.path(), self.store.device())?;
        self.check_snapshot(&loaded.snapshot()?, &self.own, rng)
    }
}

impl Exercise for Bank {
    fn step(&mut self, rng: &mut Rng) -> Result<u64> {
        let done = match (rng.u32(..8), &self.held) {
            (0..=3, _) => self.transfer(rng)?,
            (4, _) => self.check_present(&self.own)?,
            (6, _) if rng.u32(..8) == 0 => self.save_and_load(rng)?,
            (5, Some((snapshot, then))) => self.check_snapshot(snapshot, then, rng)?,
            _ => {
                let snapshot = self.store.snapshot()?;
                let done = self.check_snapshot(&snapshot, &self.own, rng)?;
                self.held = rng.bool().then(|| (snapshot, self.own.clone()));
                done
            }
        };
        Ok(done as u64)
    }

    fn rest(&mut self) {
        self.held = None;
    }

    fn audit(&self) -> Result<()> {
        self.balances.validate()?;
        self.by_balance.validate()?;
        self.statements.validate()?;
        for stats in [self.balances.stats()?, self.by_balance.stats()?, self.statements.stats()?] {
            ensure!(stats.snapshots + stats.old_versions == 0, "with no snapshot held, a tree has {stats:?}");
        }
        Ok(())
    }
}
