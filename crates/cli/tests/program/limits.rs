use std::io::{Read, Write};
use std::thread;

use serde_json::json;

use crate::folder::Folder;
use crate::running::{Running, until_closed, uuid};

on_both_back_ends!(past_the_memory_limit_a_write_is_refused_and_nothing_is_lost);

fn past_the_memory_limit_a_write_is_refused_and_nothing_is_lost(folder: &Folder) {
    folder.run("create index --bits 65536 --metric hamming");
    let server = Running::start(folder, "--memory-limit 24MiB");
    let rows = json!({ "vectors": vec![json!({ "values": "hex-number:1" }); 500] });
    let replies = (0..10).map(|_| server.try_post("/v1/upsert", &rows).unwrap());
    let written = 500 * replies.take_while(|(status, _)| *status == 200).count() as u64;
    assert!((500..=3000).contains(&written), "{written}");
    server.refuses("/v1/upsert", &rows, 507, "limit");

    assert_eq!((server.rows(), server.get("/health")), (written, r#"{"status":"ok"}"#.into()));
    let found = server.post("/v1/query", json!({ "k": 1, "vector": "hex-number:3" }));
    assert_eq!(found, json!({ "matches": [{ "id": "0", "distance": 1.0 }] }));
    assert_eq!(server.post("/v1/delete", json!({ "ids": Vec::from_iter(0..written) }))["deleted"], written);
    server.post("/v1/compact", "");
    server.post("/v1/upsert", &rows);
    server.stop();
    assert!(folder.run("info index").contains("rows: 500\n"));
}

#[test]
fn a_large_body_is_refused_whether_or_not_it_says_its_size() {
    let folder = Folder::new("cpu");
    let server = Running::start(&folder, "--max-body-bytes 1000");
    server.post("/insert", format!("{:1000}", r#"{"vectors": []}"#));
    server.refuses("/insert", format!("{:1001}", r#"{"vectors": []}"#), 413, "at most 1000 bytes");
    // The client reads nothing until it has sent all this.
    server.refuses("/insert", " ".repeat(20 << 20), 413, "at most 1000 bytes");
    let chunks = format!("258\r\n{:600}\r\n", "").repeat(2);
    for rest in
        ["content-length: 99999999999\r\n\r\n".into(), format!("transfer-encoding: chunked\r\n\r\n{chunks}")]
    {
        let mut status = [0; 12];
        server
            .send(&format!("POST /insert HTTP/1.1\r\nhost: localhost\r\n{rest}"))
            .read_exact(&mut status)
            .unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

#[test]
fn a_reply_is_refused_and_never_cut_short() {
    let folder = Folder::new("cpu");
    folder.run("generate rows.hex --bits 64 --rows 601");
    folder.run("import index rows.hex");
    let (server, zeroes) = (Running::start(&folder, "--max-matches 600"), "0".repeat(64));
    server.refuses(
        "/query",
        json!({ "topK": 601, "vector": "1" }),
        400,
        "topK: a reply may have at most 600",
    );
    server.refuses(
        "/v1/query",
        json!({ "k": 301, "vectors": [zeroes, zeroes] }),
        400,
        "k: give from 1 to 300",
    );
    server.refuses("/v1/query", json!({ "radius": 64, "vector": zeroes }), 400, "more than the 600 matches");
    server.refuses(
        "/v1/query",
        json!({ "radius": 64, "vectors": vec![&zeroes; 50] }),
        400,
        "more than the 600 matches",
    );
    server.refuses("/v1/fetch", json!({ "ids": vec![0; 601] }), 400, "at most 600");
    server.post("/v1/delete", json!({ "ids": [0] }));
    assert_eq!(
        server.post("/v1/query", json!({ "radius": 64, "vector": zeroes }))["matches"]
            .as_array()
            .unwrap()
            .len(),
        600
    );
}

#[test]
fn slow_clients_are_cut_off_and_hold_up_nobody() {
    let folder = Folder::new("cpu");
    let server = Running::start(&folder, "--client-timeout 1");
    let [idle, head, body] =
        ["", "POST /insert HT", "POST /insert HTTP/1.1\r\nhost: localhost\r\ncontent-length: 50\r\n\r\n{"]
            .map(|sent| server.send(sent));
    assert!(server.exchange("GET /health HTTP/1.1", "").ends_with(r#"{"status":"ok"}"#));
    assert_eq!([until_closed(idle), until_closed(head)], ["", ""]);
    assert!(until_closed(body).starts_with("HTTP/1.1 408"));
}

#[test]
fn a_connection_too_many_is_told_so() {
    let folder = Folder::new("cpu");
    let server = Running::start(&folder, "--max-connections 2");
    let open = [server.send(""), server.send("")];
    let reply = server.exchange("GET /health HTTP/1.1", "");
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("2 connections are open"), "{reply}");
    drop(open);
    assert!((0..10_000).any(|_| server.exchange("GET /health HTTP/1.1", "").starts_with("HTTP/1.1 200")));
}

#[test]
fn a_full_queue_refuses_more() {
    let folder = Folder::new("cpu");
    folder.run("generate rows.npy --bits 64 --rows 200000");
    folder.run("import index rows.npy");
    let (server, slow) =
        (Running::start(&folder, "--max-queue 1"), json!({ "k": 1, "vectors": vec!["0".repeat(64); 2000] }));
    let statuses = thread::scope(|scope| {
        [(); 16]
            .map(|()| scope.spawn(|| server.try_post("/v1/query", &slow).unwrap().0))
            .map(|client| client.join().unwrap())
    });
    assert!(
        statuses.contains(&200)
            && statuses.contains(&503)
            && statuses.iter().all(|status| [200, 503].contains(status)),
        "{statuses:?}"
    );
}

#[test]
fn unfinished_bodies_share_a_budget() {
    let nearly_whole = format!(
        "POST /insert HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4194304\r\n\r\n{}",
        " ".repeat(4_194_303)
    );
    // A probe can take the bytes that the last body needs. That body is then the one refused, and the budget never fills.
    let fills_and_empties = |_| {
        let folder = Folder::new("cpu");
        let server = Running::start(&folder, "--max-body-bytes 4194304");
        let held: Vec<_> = (0..16).map(|_| server.send(&nearly_whole)).collect();
        let status = || server.try_post("/insert", format!("{:100}", r#"{"vectors": []}"#)).unwrap().0;
        let has_filled = (0..2000).any(|_| status() == 503);
        drop(held);
        assert!((0..10_000).any(|_| status() == 200));
        has_filled
    };
    assert!((0..10).any(fills_and_empties));
}

#[test]
fn a_request_in_progress_is_finished_after_sigterm() {
    let folder = Folder::new("cpu");
    let (server, body) =
        (Running::start(&folder, ""), json!({ "vectors": [{ "id": uuid(1), "values": "1" }] }).to_string());
    let (_idle, mut go_on) = (server.send(""), [0; 25]);
    let mut client = server.send(&format!(
        "POST /insert HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        body.len()
    ));
    client.read_exact(&mut go_on).unwrap();
    server.signal(libc::SIGTERM);
    while std::net::TcpStream::connect(("127.0.0.1", server.port)).is_ok() {
        thread::sleep(std::time::Duration::from_millis(5));
    }
    client.write_all(body.as_bytes()).unwrap();
    assert!(until_closed(client).ends_with(r#"{"insertedCount":"1"}"#));
    server.stop();
    assert!(folder.run("info index").contains("rows: 1\n"));
}
