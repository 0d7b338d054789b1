//! Blocking operations on the objects under one prefix. Keys are relative to it.

use std::fmt;
use std::iter;
use std::time::Duration;

use backtrail_fs::{Document, Environment, causes, decode_document, encode_document};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use object_store::aws::AmazonS3;
use object_store::client::HttpError;
use object_store::path::Path;
use object_store::{
    BackoffConfig, ObjectStore as _, ObjectStoreExt as _, PutMode, PutPayload, RetryConfig,
    UpdateVersion,
};
use tokio::runtime::{self, Runtime};

use crate::error::{Result, S3Error};
use crate::http::{Final, Transport};
use crate::settings::{self, Location};

/// No object is larger, so each can be held in memory and written with one request.
pub(crate) const MAX_OBJECT_SIZE: u64 = 16 << 20;
/// How many requests are under way at once.
pub(crate) const CONCURRENCY: usize = 16;

const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(2),
        base: 3.0,
    },
    max_retries: 5,
    retry_timeout: Duration::from_secs(20),
};

/// The server's name for one version of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tag(pub(crate) String);

/// One line of a listing.
pub(crate) struct Entry {
    /// The key without its folder.
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) tag: Tag,
}

pub(crate) struct Bucket {
    client: AmazonS3,
    runtime: Runtime,
    location: Location,
}

impl Bucket {
    pub(crate) fn open(env: &Environment, url: &str) -> Result<Self> {
        let location = Location::parse(url)?;
        let client = settings::configure(env, &location.bucket)?
            .with_http_connector(Transport::new(env)?)
            .with_retry(RETRY)
            .with_disable_bulk_delete(true)
            .build()
            .map_err(|error| S3Error::Runtime(std::io::Error::other(error)))?;
        let runtime = runtime::Builder::new_current_thread().enable_time().build();
        Ok(Self { client, runtime: runtime.map_err(S3Error::Runtime)?, location })
    }

    /// Names an object in errors.
    pub(crate) fn url(&self, key: &str) -> String {
        format!("s3://{}/{}{key}", self.location.bucket, self.location.prefix)
    }

    pub(crate) fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Tag)>> {
        self.runtime.block_on(self.fetch(key))
    }

    pub(crate) fn load<T: Document>(&self, key: &str) -> Result<Option<(T, Tag)>> {
        Ok(self.load_all(&[key.to_owned()])?.pop().flatten())
    }

    /// Reads several documents at once.
    pub(crate) fn load_all<T: Document>(&self, keys: &[String]) -> Result<Vec<Option<(T, Tag)>>> {
        self.each(keys, async |key| {
            let Some((bytes, tag)) = self.fetch(key).await? else { return Ok(None) };
            Ok(Some((decode_document(self.url(key).as_ref(), &bytes)?, tag)))
        })
    }

    /// Tells for each key whether it exists.
    pub(crate) fn exist(&self, keys: &[String]) -> Result<Vec<bool>> {
        self.each(keys, async |key| {
            Ok(self.found(key, self.client.head(&self.path(key)).await)?.is_some())
        })
    }

    /// Writes objects whatever is there.
    pub(crate) fn put_all(&self, objects: Vec<(String, Vec<u8>)>) -> Result<()> {
        let put = async |(key, bytes): (String, Vec<u8>)| {
            self.client.put(&self.path(&key), bytes.into()).await.map_err(|e| self.explain(&key, e))
        };
        self.each(objects, put).map(drop)
    }

    /// Writes an object if it is still at version `old`, or still absent. Returns `None` if not.
    pub(crate) fn put_if(&self, key: &str, old: Option<&Tag>, bytes: &[u8]) -> Result<Option<Tag>> {
        if bytes.len() as u64 > MAX_OBJECT_SIZE {
            return Err(S3Error::TooLarge { url: self.url(key), limit: MAX_OBJECT_SIZE });
        }
        let mode = old.map_or(PutMode::Create, |Tag(tag)| {
            PutMode::Update(UpdateVersion { e_tag: Some(tag.clone()), version: None })
        });
        let (path, payload) = (self.path(key), PutPayload::from(bytes.to_vec()));
        match self.runtime.block_on(self.client.put_opts(&path, payload, mode.into())) {
            Ok(written) => self.tag(key, written.e_tag).map(Some),
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(None),
            Err(error) => Err(self.explain(key, error)),
        }
    }

    /// Writes a document like [`Self::put_if`]. It must differ from every other writer's.
    pub(crate) fn replace<T: Document>(
        &self,
        key: &str,
        old: Option<&Tag>,
        new: &T,
    ) -> Result<Option<Tag>> {
        let bytes = encode_document(self.url(key).as_ref(), new)?;
        if let Some(tag) = self.put_if(key, old, &bytes)? {
            return Ok(Some(tag));
        }
        // If the first answer was lost, the retry has failed on account of our own write.
        Ok(self.get(key)?.filter(|(stored, _)| *stored == bytes).map(|(_, tag)| tag))
    }

    /// Waits for every answer even if one is an error, so that only an outage leaves any in doubt.
    pub(crate) fn delete_all(&self, keys: &[String]) -> Result<()> {
        let delete = async |key: &String| {
            Ok(self.found(key, self.client.delete(&self.path(key)).await).err())
        };
        let errors = self.each(keys, delete)?.into_iter().flatten();
        errors.max_by_key(S3Error::is_outage).map_or(Ok(()), Err)
    }

    /// Goes through the objects below a folder, and asks for each page when it is needed.
    pub(crate) fn list(&self, folder: &'static str) -> impl Iterator<Item = Result<Entry>> {
        let path = self.path(folder);
        let (start, mut objects) = (format!("{path}/"), self.client.list(Some(&path)).fuse());
        iter::from_fn(move || {
            let object = self.runtime.block_on(objects.next())?;
            Some(object.map_err(|error| self.explain(folder, error)).and_then(|object| {
                let name = object.location.as_ref().strip_prefix(&start).unwrap_or_default().into();
                Ok(Entry { name, size: object.size, tag: self.tag(folder, object.e_tag)? })
            }))
        })
    }

    fn each<I: IntoIterator, T, F: Future<Output = Result<T>>>(
        &self,
        items: I,
        request: impl FnMut(I::Item) -> F,
    ) -> Result<Vec<T>> {
        self.runtime.block_on(stream::iter(items).map(request).buffered(CONCURRENCY).try_collect())
    }

    async fn fetch(&self, key: &str) -> Result<Option<(Vec<u8>, Tag)>> {
        let answer = self.client.get(&self.path(key)).await;
        let Some(object) = self.found(key, answer)? else { return Ok(None) };
        let tag = self.tag(key, object.meta.e_tag.clone())?;
        Ok(Some((object.bytes().await.map_err(|error| self.explain(key, error))?.into(), tag)))
    }

    fn path(&self, key: &str) -> Path {
        Path::parse(format!("{}{key}", self.location.prefix))
            .expect("the prefix was checked, and keys are made of checked names")
    }

    fn tag(&self, key: &str, tag: Option<String>) -> Result<Tag> {
        tag.map(Tag).ok_or_else(|| S3Error::NoConditionalWrites { url: self.url(key) })
    }

    fn found<T>(&self, key: &str, answer: object_store::Result<T>) -> Result<Option<T>> {
        match answer {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            answer => answer.map(Some).map_err(|error| self.explain(key, error)),
        }
    }

    fn explain(&self, key: &str, error: object_store::Error) -> S3Error {
        let url = self.url(key);
        match causes(&error).find_map(|cause| cause.downcast_ref()) {
            Some(Final::TooLarge) => S3Error::TooLarge { url, limit: MAX_OBJECT_SIZE },
            Some(Final::Refusal { status, code }) => match (status.as_u16(), code.clone()) {
                (404, _) => S3Error::NoSuchBucket { url: self.url("") },
                (301, _) => S3Error::WrongRegion { url: self.url("") },
                (_, code) if code == "AuthorizationHeaderMalformed" => {
                    S3Error::WrongRegion { url: self.url("") }
                }
                (401 | 403, code) => S3Error::Denied { url, code },
                (status, code) => S3Error::Refused { url, status, code },
            },
            None if matches!(error, object_store::Error::InvalidPath { .. }) => {
                S3Error::OddKey { url }
            }
            None => {
                // Each of the client's layers repeats the next one's message.
                let innermost = causes(&error).skip_while(|cause| !cause.is::<HttpError>()).last();
                let reason = innermost.unwrap_or(&error).to_string();
                S3Error::Unreachable { url: self.url(""), source: reason.into() }
            }
        }
    }
}

/// The client's own form shows its credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bucket").field(&self.url("")).finish()
    }
}
