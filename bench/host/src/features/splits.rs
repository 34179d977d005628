//! Commands whose keys lie on three primaries.

use redis::AsyncCommands;

use super::compare_each;
use crate::cluster;

pub async fn run() {
    let (_servers, redis, connection) = cluster::start().await;
    for len in [2, 100, 10_000] {
        let keys: Vec<_> = (0..len).map(|n| format!("key:{n}")).collect();
        let pairs: Vec<_> = keys.iter().zip(0_u64..).collect();
        let ours = async || redis.mset(&pairs[..]).await.unwrap();
        let peer = async || connection.clone().mset(&pairs).await.unwrap();
        compare_each(&format!("split-mset-{len}"), len, ours, peer).await;

        let check =
            |values: Vec<Option<u64>>| assert!(values.into_iter().flatten().eq(0..len as u64));
        let ours = async || check(redis.mget(&keys[..]).await.unwrap());
        let peer = async || check(connection.clone().mget(&keys).await.unwrap());
        compare_each(&format!("split-mget-{len}"), len, ours, peer).await;
    }
}
