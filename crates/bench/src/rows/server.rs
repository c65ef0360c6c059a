//! The classic routes over loopback, on the file of `vector.open`. The server runs in this process, beside its clients.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanework_server::Server;
use lanework_vector::{Id, Vector, VectorIndex};
use serde_json::{Value, json};
use ureq::Agent;

use super::vector::{Data, FIRST_QUERY, Saved, uuid};
use crate::measure::Figure;
use crate::workload::{Unsigned, Workload};

const CLIENTS: usize = 64;

struct Client {
    agent: Agent,
    base: String,
}

impl Client {
    fn new(base: &str) -> Self {
        Self { agent: Agent::config_builder().proxy(None).build().into(), base: base.into() }
    }

    /// The seconds until the whole reply has come, and the reply.
    fn post(&self, route: &str, body: &str) -> Result<(f64, Vec<u8>)> {
        let start = Instant::now();
        let reply = self.agent.post(format!("{}{route}", self.base)).send(body)?.body_mut().read_to_vec()?;
        Ok((start.elapsed().as_secs_f64(), reply))
    }

    /// The median milliseconds after a warm-up, and the last reply.
    fn time(&self, route: &str, bodies: impl Iterator<Item = String>) -> Result<(Figure, Vec<u8>)> {
        let (mut seconds, mut replies): (Vec<_>, Vec<_>) =
            bodies.map(|body| self.post(route, &body)).collect::<Result<_>>()?;
        seconds[1..].sort_by(f64::total_cmp);
        Ok((
            Figure::milliseconds(seconds[seconds.len() / 2]),
            replies.pop().context("there were no requests")?,
        ))
    }
}

fn with_server<W: Unsigned, T>(
    workload: &Workload<'_, W>,
    work: impl FnOnce(&str, &VectorIndex) -> Result<T>,
) -> Result<T> {
    let index = Arc::new(workload.kept(|| Saved::new(workload))?.open(workload)?);
    let (listener, runtime) = (TcpListener::bind("127.0.0.1:0")?, tokio::runtime::Runtime::new()?);
    let (base, (stop, stopped)) =
        (format!("http://{}", listener.local_addr()?), tokio::sync::oneshot::channel::<()>());
    let server = runtime.spawn(Server::new(index.clone()).serve(listener, async { drop(stopped.await) }));
    let outcome = work(&base, &index);
    drop(stop);
    runtime.block_on(server)??;
    outcome
}

fn bytes_of(row: usize) -> [u8; 8] {
    Data::BITS64.word(row, 0).to_le_bytes()
}

fn bits_of(row: usize) -> String {
    format!("{:064b}", u64::from_be_bytes(bytes_of(row)))
}

fn query_body(query: usize, k: usize) -> String {
    json!({ "topK": k, "vector": bits_of(FIRST_QUERY + query) }).to_string()
}

fn check<W>(workload: &Workload<'_, W>, query: usize, k: usize, reply: &[u8]) -> Result<()> {
    let reply: Value = serde_json::from_slice(reply)?;
    let read =
        |found: &Value| Some((Id::from(found["id"].as_str()?), found["distance"].as_str()?.parse().ok()?));
    let found: Option<Vec<_>> =
        reply["matches"].as_array().and_then(|matches| matches.iter().map(read).collect());
    Data::BITS64.check(
        0..Data::BITS64.rows(workload),
        query,
        k,
        &found.context("the reply is malformed")?,
        uuid,
    )
}

pub fn query<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let last = 20 * workload.timer.runs;
    let (figure, reply) = with_server(workload, |base, _| {
        Client::new(base).time("/query", (0..=last).map(|query| query_body(query, 1000)))
    })?;
    check(workload, last, 1000, &reply).map(|()| figure)
}

pub fn throughput<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let (each, ready) = (20 * workload.timer.runs, Barrier::new(CLIENTS + 1));
    let (seconds, replies) = with_server(workload, |base, _| {
        let ask = |client: usize| {
            let (http, queries) = (Client::new(base), client * each..(client + 1) * each);
            let warm_up = http.post("/query", &query_body(CLIENTS * each + client, 10));
            ready.wait();
            queries.into_iter().try_fold(warm_up?, |_, query| http.post("/query", &query_body(query, 10)))
        };
        thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|client| scope.spawn(move || ask(client))).collect();
            ready.wait();
            let start = Instant::now();
            let replies = clients
                .into_iter()
                .map(|client| client.join().expect("a client doesn't panic"))
                .collect::<Result<Vec<_>>>()?;
            Ok((start.elapsed().as_secs_f64(), replies))
        })
    })?;
    for client in [0, CLIENTS / 2, CLIENTS - 1] {
        check(workload, (client + 1) * each - 1, 10, &replies[client].1)?;
    }
    Ok(Figure::new((CLIENTS * each) as f64 / seconds, "queries/s"))
}

/// This adds to the file that the other rows share, so it comes last.
pub fn insert<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let first = Data::BITS64.rows(workload);
    let end = first + 1000 * (20 * workload.timer.runs + 1);
    let row = |row| json!({ "id": uuid(row).to_string(), "values": bits_of(row) });
    let bodies = (first..end)
        .step_by(1000)
        .map(|start| json!({ "vectors": Vec::from_iter((start..start + 1000).map(row)) }).to_string());
    with_server(workload, |base, index| {
        let (figure, _) = Client::new(base).time("/insert", bodies)?;
        let expected = (first..end).map(|row| Some(Vector::Bits(bytes_of(row).into())));
        ensure!(
            index.len() == end as u64 && index.get((first..end).map(uuid))?.into_iter().eq(expected),
            "the wrong rows were inserted"
        );
        Ok(figure.beside("the disk alone", append_and_sync(20 * workload.timer.runs)?))
    })
}

/// The median time to append about as many bytes as an insert does, in the same temporary folder. It pauses as long
/// as a client does between inserts, because a disk that has been idle is slower.
fn append_and_sync(count: usize) -> Result<Figure> {
    let (mut file, mut seconds) = (tempfile::NamedTempFile::new()?, Vec::new());
    for _ in 0..count {
        thread::sleep(Duration::from_millis(2));
        let start = Instant::now();
        file.write_all(&[1; 25_000])?;
        file.as_file().sync_data()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok(Figure::milliseconds(seconds[count / 2]))
}
