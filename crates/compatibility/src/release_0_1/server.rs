use lanework_server::*;
use lanework_server::{vector as _, Device as _, Metric as _, Schema as _, VectorIndex as _, BadToken as _, Token as _, Limits as _, Server as _};

fn bad_token_traits(it: BadToken) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + std::error::Error + std::fmt::Display { it }

fn token_traits(it: Token) -> impl Send + Sync + Clone + std::str::FromStr + std::fmt::Debug { it }

fn limits_parts(it: &Limits) {
    let _: &usize = &it.body_bytes;
    let _: &usize = &it.matches;
    let _: &usize = &it.queue;
    let _: &usize = &it.connections;
    let _: &std::time::Duration = &it.client_timeout;
}
fn limits_traits(it: Limits) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + Default { it }

fn server_new(index: impl Into<std::sync::Arc<VectorIndex>>) { let _: Server = Server::new(index); }
fn server_token(it: Server, token: Token) { let _: Server = Server::token(it, token); }
fn server_limits(it: Server, limits: Limits) { let _: Server = Server::limits(it, limits); }
async fn server_serve(it: Server, listener: std::net::TcpListener, stop: impl Future<Output = ()>) { let _: std::io::Result<()> = Server::serve(it, listener, stop).await; }
fn server_traits(it: Server) -> impl Send + Sync + std::fmt::Debug { it }
