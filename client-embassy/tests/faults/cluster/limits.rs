//! Tables, names and calls that are past the limits of a cluster's client.

use resplet_embassy::{Address, Cause, ConfigError, Error};

use super::*;
use crate::limits::capped;

#[test]
fn more_seeds_than_nodes_and_a_host_name_over_255_bytes_are_refused() {
    capped(async || {
        let named = |len| Address::new("h".repeat(len).leak(), 7002);
        for (seeds, expected) in [
            (vec![named(255); 3], Ok(())),
            (vec![named(1); 4], Err(ConfigError::Servers)),
            (vec![named(256)], Err(ConfigError::Servers)),
        ] {
            let mut resources = Resources::<1, 64, 64>::new();
            let mut memory = ClusterResources::<4, 8, 1>::new();
            let (wire, servers) = (Wire(Rc::default()), Servers::cluster(&seeds));
            let made = cluster::new(wire, SEED, servers, (&mut resources, &mut memory), 1);
            assert_eq!(made.map(drop), expected);
        }
    });
}

#[test]
fn no_client_takes_over_4096_servers() {
    let mut memory = Box::new(const { ClusterResources::<4_097, 8, 1>::new() });
    let seeds = vec![Address::new("h", 7002); 4_096];
    let mut resources = Resources::<1, 64, 64>::new();
    let (wire, servers) = (Wire(Rc::default()), Servers::cluster(&seeds));
    let made = cluster::new(wire, SEED, servers, (&mut resources, &mut *memory), 1);
    assert_eq!(made.map(drop), Err(ConfigError::Servers));
}

#[test]
fn a_table_with_more_nodes_than_there_is_room_for_leaves_keys_reachable() {
    capped(async || {
        let range = |slot| format!(" *3 :{slot} :{slot} *2 $1 n :{}", slot + 1);
        let table = format!("*5000{}", String::from_iter((0..5_000).map(range)));
        let (redis, net, _seed) = seeded::<2>(Servers::cluster(&[]), &table).await;
        assert_eq!(redis.nodes(|_| ()).count(), 4);
        assert_eq!(redis.dbsize().await, not_sent(Cause::UnlistedNodes));

        let call = spawn(redis.incr("b"));
        let mut guess = net.greet().await;
        guess.expect("INCR b").await;
        guess.send_error("MOVED 3300 n:3301");
        let mut owner = node(&net, "n:3301").await;
        expect(&mut owner, "INCR b").await;
        owner.send(":1");
        assert_eq!(call.result().await, Ok(1));
    });
}

#[test]
fn a_redirect_that_does_not_fit_the_receive_buffer_is_not_followed_in_part() {
    capped(async || {
        // Some are cut within their port, which leaves a sound address.
        for len in 240..=256 {
            let (redis, net, mut one) = seeded::<2>(Servers::cluster(&[]), TABLE).await;
            let call = spawn(redis.incr("b"));
            one.expect("INCR b").await;
            one.send_error(&format!("MOVED 3300 {}:7003", "h".repeat(len)));
            let outcome = call.result().await;
            assert!(matches!(outcome, Err(Error::Server(error)) if error.code() == "MOVED"));
            assert_eq!(net.attempts.borrow().len(), 1);
        }
    });
}
