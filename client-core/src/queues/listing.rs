//! Walks over a namespace's queues and locks.

use super::{Name, QueueError, Queues};
use crate::{
    command::{Driver, Page},
    helpers::Runtime,
};

#[cfg(feature = "alloc")]
type Names = alloc::vec::Vec<(Name, ())>;
#[cfg(not(feature = "alloc"))]
type Names = heapless::Vec<(Name, ()), 16>;

impl<D: Driver, R: Runtime> Queues<'_, D, R> {
    /// Shows `visit` the name and the length of each queue, in no order.
    ///
    /// Every queue that holds items from start to end is shown, and one may be shown twice. Names
    /// are fetched a `P` at a time: a vector of `heapless` or `alloc`.
    pub async fn for_each_queue<P: Page<Element = (Name, u64)>>(
        &self,
        mut visit: impl FnMut(Name, u64),
    ) -> Result<(), QueueError> {
        for bucket in 0..self.namespace.buckets {
            let key = self.namespace.bucket(bucket).key("sizes");
            let mut sizes = self.client.hscan_iter::<P>(key);
            while let Some((queue, len)) = sizes.next().await? {
                visit(queue, len);
            }
        }
        Ok(())
    }

    /// Like [`for_each_queue`](Self::for_each_queue), for the queues that are locked.
    pub async fn for_each_lock<P: Page<Element = (Name, ())>>(
        &self,
        mut visit: impl FnMut(Name),
    ) -> Result<(), QueueError> {
        for bucket in 0..self.namespace.buckets {
            let key = self.namespace.bucket(bucket).key("locks");
            let mut locks = self.client.hscan_iter::<P>(key);
            while let Some((queue, ())) = locks.next().await? {
                visit(queue);
            }
        }
        Ok(())
    }

    /// Counts the queues that hold items, in one round trip a bucket.
    pub async fn count_queues(&self) -> Result<u64, QueueError> {
        let mut count = 0;
        for bucket in 0..self.namespace.buckets {
            let key = self.namespace.bucket(bucket).key("sizes");
            count += self.client.hlen(key).await?;
        }
        Ok(count)
    }

    /// Runs the periodic check now: wakes the consumers of every queue that holds items, and takes
    /// queues whose items were deleted by other means out of the index.
    pub async fn check(&self) -> Result<(), QueueError> {
        self.act_on_all("sizes", "check").await.map(drop)
    }

    /// Ends every lease, and says how many there were. A handler that is running goes on until its
    /// next refresh, so it may overlap with the next owner's; its report is refused.
    pub async fn reset(&self) -> Result<u64, QueueError> {
        self.act_on_all("sizes", "reset").await
    }

    /// Unlocks every queue, and says how many were locked.
    pub async fn clear_locks(&self) -> Result<u64, QueueError> {
        self.act_on_all("locks", "unlock").await
    }

    async fn act_on_all(&self, kind: &'static str, action: &str) -> Result<u64, QueueError> {
        let mut count = 0;
        for bucket in 0..self.namespace.buckets {
            let key = self.namespace.bucket(bucket).key(kind);
            loop {
                let before = count;
                let mut names = self.client.hscan_iter::<Names>(key);
                while let Some((queue, ())) = names.next().await? {
                    count += u64::from(self.act(&queue, action, &[]).await?);
                }
                // Ruvio's walk skips fields when others are deleted.
                if kind != "locks" || count == before {
                    break;
                }
            }
        }
        Ok(count)
    }
}
