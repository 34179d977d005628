//! `host-cpu` and `host-rate`: GETs of 256 bytes, each into a new `Vec`.

use std::cell::RefCell;

use redis::{AsyncCommands, Commands};

use crate::{
    Clients,
    race::{Race, Results, in_tasks},
};

const KEY: &str = "bench:value";
pub const VALUE: [u8; 256] = [b'v'; 256];
pub const TASKS: usize = 64;
const PIPELINE: usize = 100;
const ROUND_TRIPS: usize = 200;

pub async fn run(clients: &Clients) {
    clients.ours.set(KEY, VALUE).await.unwrap();
    let rows = [tasks(clients).await, pipelines(clients, Peer::Async).await];
    let serial = serial(clients, Peer::Async).await;
    rows.iter().for_each(|row| row.print_cpu("host-cpu"));
    rows.iter()
        .chain([&serial])
        .for_each(|row| row.print_rate("host-rate"));
}

/// redis-rs's blocking connection serves one caller and needs no reactor, so it is a kind of its own.
pub async fn run_beside_blocking(clients: &Clients, id: &str) {
    clients.ours.set(KEY, VALUE).await.unwrap();
    pipelines(clients, Peer::Blocking).await.print_cpu(id);
    serial(clients, Peer::Blocking).await.print_cpu(id);
}

#[derive(Clone, Copy)]
enum Peer {
    Async,
    Blocking,
}

impl Peer {
    fn enter<'a>(
        self,
        race: Race<'a>,
        asynchronous: &'a impl AsyncFn(),
        blocking: &'a impl AsyncFn(),
    ) -> Race<'a> {
        match self {
            Self::Async => race.enter("redis-rs", asynchronous),
            Self::Blocking => race.enter("redis-rs (blocking)", blocking),
        }
    }
}

pub fn check(value: Option<Vec<u8>>) {
    assert!(value.is_some_and(|value| value == VALUE));
}

async fn tasks(clients: &Clients) -> Results {
    let ours = async || in_tasks(TASKS, || get_with_ours(clients)).await;
    let peer = async || in_tasks(TASKS, || get_with_peer(clients)).await;
    let race = Race::new("tasks-64", TASKS * ROUND_TRIPS);
    race.enter("resplet", &ours)
        .enter("redis-rs", &peer)
        .run()
        .await
}

async fn serial(clients: &Clients, kind: Peer) -> Results {
    let ours = async || in_tasks(1, || get_with_ours(clients)).await;
    let peer = async || in_tasks(1, || get_with_peer(clients)).await;
    let connection = RefCell::new(clients.server.connection());
    let blocking_peer = async || {
        (0..ROUND_TRIPS).for_each(|_| check(connection.borrow_mut().get(KEY).unwrap()));
    };
    let race = Race::new("serial", ROUND_TRIPS).enter("resplet", &ours);
    kind.enter(race, &peer, &blocking_peer).run().await
}

async fn pipelines(clients: &Clients, kind: Peer) -> Results {
    let redis = clients.ours;
    let ours = async || {
        for _ in 0..ROUND_TRIPS {
            let gets: Vec<_> = (0..PIPELINE).map(|_| redis.get(KEY)).collect();
            let values = redis.pipeline(gets).await;
            values.into_iter().for_each(|value| check(value.unwrap()));
        }
    };
    // The peer can encode its pipeline once and send it again and again, and is allowed to.
    let mut gets = redis::pipe();
    for _ in 0..PIPELINE {
        gets.get(KEY);
    }
    let peer = async || {
        let mut peer = clients.peer.clone();
        for _ in 0..ROUND_TRIPS {
            let values: Vec<_> = gets.query_async(&mut peer).await.unwrap();
            values.into_iter().for_each(check);
        }
    };
    let connection = RefCell::new(clients.server.connection());
    let blocking_peer = async || {
        for _ in 0..ROUND_TRIPS {
            let values: Vec<_> = gets.query(&mut *connection.borrow_mut()).unwrap();
            values.into_iter().for_each(check);
        }
    };
    let race = Race::new("pipeline-100", PIPELINE * ROUND_TRIPS).enter("resplet", &ours);
    kind.enter(race, &peer, &blocking_peer).run().await
}

fn get_with_ours(clients: &Clients) -> impl Future<Output = ()> + use<> {
    let redis = clients.ours;
    async move {
        for _ in 0..ROUND_TRIPS {
            check(redis.get(KEY).await.unwrap());
        }
    }
}

fn get_with_peer(clients: &Clients) -> impl Future<Output = ()> + use<> {
    let mut redis = clients.peer.clone();
    async move {
        for _ in 0..ROUND_TRIPS {
            check(redis.get(KEY).await.unwrap());
        }
    }
}
