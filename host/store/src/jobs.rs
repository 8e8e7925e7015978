//! Durable background jobs.
//!
//! A job is enqueued in the transaction that causes it, and runs under a lease. One whose worker
//! dies runs again, so every job must be safe to repeat. After its last try it stays, marked failed.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pooka_core::ids::new_id;
use pooka_core::{Owner, Problem, now_millis};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query};
use utoipa::ToSchema;

use crate::{Result, Store, from_text};

pub const MAX_ATTEMPTS: i64 = 5;

/// Renewed three times in its length.
pub const LEASE: Duration = Duration::from_secs(30);

/// For jobs that other processes enqueue, and those that come due.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub id: String,
    pub owner: Owner,
    pub kind: String,
    pub payload: Value,
    pub status: JobStatus,
    pub attempts: i64,
    /// From 0 to 100.
    pub percent: i64,
    pub error: Option<String>,
    /// When it may next be claimed, which for a running job is the end of its lease.
    pub due_at: i64,
    /// Raised by each claim. A worker with an older number can change nothing.
    fence: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Queued,
    Running,
    Failed,
}

impl Job {
    pub fn new(owner: &Owner, kind: &str, payload: Value) -> Self {
        Self {
            id: new_id("job"),
            owner: owner.clone(),
            kind: kind.into(),
            payload,
            status: JobStatus::Queued,
            attempts: 0,
            percent: 0,
            error: None,
            due_at: now_millis(),
            fence: 0,
        }
    }
}

#[async_trait]
pub trait Worker: Send + Sync + 'static {
    /// Gives a delay if the job is to come round again.
    async fn work(self: Arc<Self>, job: Job) -> Result<Option<Duration>, Problem>;
}

/// Does nothing if a job with that id exists.
pub(crate) async fn enqueue(connection: &mut AnyConnection, job: &Job) -> Result<()> {
    query(
        "INSERT INTO jobs (id, owner, kind, payload, status, attempts, percent, due_at, fence)
         VALUES ($1, $2, $3, $4, 'queued', 0, 0, $5, 0) ON CONFLICT (id) DO NOTHING",
    )
    .bind(&job.id)
    .bind(job.owner.as_str())
    .bind(&job.kind)
    .bind(job.payload.to_string())
    .bind(job.due_at)
    .execute(connection)
    .await?;
    Ok(())
}

impl Store {
    /// For a job that no other change causes.
    pub async fn enqueue(&self, job: &Job) -> Result<()> {
        enqueue(&mut *self.writer.acquire().await?, job).await?;
        self.job_arrived.notify_one();
        Ok(())
    }

    /// Works through the jobs one at a time, for ever.
    pub async fn work(self, worker: Arc<impl Worker>) {
        loop {
            let worked = async {
                let Some(job) = self.claim_job(now_millis()).await? else { return Ok(false) };
                let outcome = self.run_job(&job, worker.clone()).await;
                self.end_job(&job, outcome).await.map(|()| true)
            };
            if !worked
                .await
                .inspect_err(|error| tracing::warn!("jobs are waiting: {error}"))
                .unwrap_or(false)
            {
                let _ = tokio::time::timeout(POLL, self.job_arrived.notified()).await;
            }
        }
    }

    async fn run_job(
        &self,
        job: &Job,
        worker: Arc<impl Worker>,
    ) -> Result<Option<Duration>, String> {
        if job.attempts > MAX_ATTEMPTS {
            return Err("the server stopped during every try".into());
        }
        let mut task = tokio::spawn(worker.work(job.clone()));
        loop {
            match tokio::time::timeout(LEASE / 3, &mut task).await {
                Ok(ended) => {
                    return ended
                        .map_err(Problem::internal)
                        .flatten()
                        .map_err(|problem| problem.to_string());
                }
                Err(_) if matches!(self.report_progress(job, 0).await, Ok(false)) => task.abort(),
                Err(_) => {}
            }
        }
    }

    /// Takes the job that has been due the longest at `now`, if any is.
    pub async fn claim_job(&self, now: i64) -> Result<Option<Job>> {
        // Looked for first, so that an idle worker never takes the write lock.
        let any = query("SELECT id FROM jobs WHERE status <> 'failed' AND due_at <= $1 LIMIT 1");
        if any.bind(now).fetch_optional(&self.reader).await?.is_none() {
            return Ok(None);
        }
        let mut connection = self.writer.acquire().await?;
        let skip_locked =
            if connection.backend_name() == "PostgreSQL" { "FOR UPDATE SKIP LOCKED" } else { "" };
        let claim = query(sqlx::AssertSqlSafe(format!(
            "UPDATE jobs SET status = 'running', attempts = attempts + 1, fence = fence + 1, due_at = $2
             WHERE id = (SELECT id FROM jobs WHERE status <> 'failed' AND due_at <= $1
                ORDER BY due_at LIMIT 1 {skip_locked}) RETURNING *"
        )));
        let claimed = claim
            .bind(now)
            .bind(now + LEASE.as_millis() as i64)
            .fetch_all(&mut *connection)
            .await?;
        claimed.into_iter().next().map(job).transpose()
    }

    /// Renews the lease too. False when the job has passed to another worker.
    pub async fn report_progress(&self, job: &Job, percent: i64) -> Result<bool> {
        let update = query(
            "UPDATE jobs SET due_at = $3, percent = CASE WHEN percent > $4 THEN percent ELSE $4 END
             WHERE id = $1 AND fence = $2",
        );
        let update = update
            .bind(&job.id)
            .bind(job.fence)
            .bind(now_millis() + LEASE.as_millis() as i64)
            .bind(percent);
        Ok(update.execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn end_job(
        &self,
        job: &Job,
        outcome: Result<Option<Duration>, String>,
    ) -> Result<()> {
        let (status, attempts, delay, error) = match outcome {
            Ok(None) => {
                let delete = query("DELETE FROM jobs WHERE id = $1 AND fence = $2")
                    .bind(&job.id)
                    .bind(job.fence);
                return Ok(delete.execute(&self.writer).await.map(drop)?);
            }
            Ok(Some(delay)) => ("queued", 0, delay, None),
            Err(error) => {
                tracing::warn!(job = job.id, kind = job.kind, "a job failed: {error}");
                let status = if job.attempts < MAX_ATTEMPTS { "queued" } else { "failed" };
                (
                    status,
                    job.attempts,
                    Duration::from_secs(1 << (2 * job.attempts.min(8))),
                    Some(error.replace('\0', "")),
                )
            }
        };
        query(
            "UPDATE jobs SET status = $3, attempts = $4, due_at = $5, error = $6, percent = 0
             WHERE id = $1 AND fence = $2",
        )
        .bind(&job.id)
        .bind(job.fence)
        .bind(status)
        .bind(attempts)
        .bind(now_millis() + delay.as_millis() as i64)
        .bind(error)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Ends every lease, for a server that knows it is the only one.
    pub async fn release_jobs(&self) -> Result<()> {
        query("UPDATE jobs SET due_at = 0 WHERE status = 'running'").execute(&self.writer).await?;
        Ok(())
    }

    /// One owner's unfinished and failed jobs, or everyone's, starting after the id `after`.
    pub async fn jobs(&self, owner: Option<&Owner>, after: &str, limit: u32) -> Result<Vec<Job>> {
        let select = query(
            "SELECT * FROM jobs WHERE ($1 = '' OR owner = $1) AND id > $2 ORDER BY id LIMIT $3",
        );
        let select =
            select.bind(owner.map_or("", Owner::as_str)).bind(after).bind(i64::from(limit));
        select.fetch_all(&self.reader).await?.into_iter().map(job).collect()
    }

    /// False unless it is a failed job of that owner, or of anyone.
    pub async fn retry_job(&self, owner: Option<&Owner>, id: &str) -> Result<bool> {
        let update = query(
            "UPDATE jobs SET status = 'queued', attempts = 0, due_at = 0
             WHERE ($1 = '' OR owner = $1) AND id = $2 AND status = 'failed'",
        );
        let updated =
            update.bind(owner.map_or("", Owner::as_str)).bind(id).execute(&self.writer).await?;
        self.job_arrived.notify_one();
        Ok(updated.rows_affected() > 0)
    }
}

fn job(row: AnyRow) -> Result<Job> {
    Ok(Job {
        id: row.try_get("id")?,
        owner: Owner::from_stored(row.try_get("owner")?),
        kind: row.try_get("kind")?,
        payload: serde_json::from_str(&row.try_get::<String, _>("payload")?)?,
        status: from_text(row.try_get("status")?)?,
        attempts: row.try_get("attempts")?,
        percent: row.try_get("percent")?,
        error: row.try_get("error")?,
        due_at: row.try_get("due_at")?,
        fence: row.try_get("fence")?,
    })
}
