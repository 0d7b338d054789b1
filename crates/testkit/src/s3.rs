//! A real S3 server on loopback.

mod wire;

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use backtrail_fs::{Environment, is_executable, random_hex};
pub use wire::Message;

use crate::Sandbox;

const PATIENCE: Duration = Duration::from_secs(60);

/// MinIO, with one empty bucket and keys of its own. It is killed when it is dropped.
///
/// `.ci/install-s3` installs it. A test that starts one is `#[ignore]`d, and has `s3` in its name.
#[derive(Debug)]
pub struct S3Server {
    sandbox: Sandbox,
    address: SocketAddr,
    key_id: String,
    secret: String,
    process: Mutex<Option<Child>>,
}

impl S3Server {
    /// The name of its bucket.
    pub const BUCKET: &str = "checkpoints";

    /// Starts one on a free port, and waits until it serves.
    pub fn start() -> Self {
        // Somebody else may take the port between our choosing it and the server's binding it.
        let mut log = String::new();
        for _ in 0..3 {
            let server = Self {
                sandbox: Sandbox::new(),
                address: free_address(),
                key_id: random_hex::<8>(),
                secret: random_hex::<16>(),
                process: Mutex::default(),
            };
            let bucket = server.sandbox.path("data").join(Self::BUCKET);
            fs::create_dir_all(bucket).expect("the sandbox is writable");
            match server.launch() {
                Ok(()) => return server,
                Err(output) => log = output,
            }
        }
        panic!("the S3 server does not start:\n{log}");
    }

    /// Kills it without warning.
    pub fn kill(&self) {
        if let Some(mut process) = self.process.lock().expect("nothing panics with it").take() {
            process.kill().and_then(|()| process.wait()).expect("it is our own child");
        }
    }

    /// Kills it if it runs, and starts it again with the same port and data.
    pub fn restart(&self) {
        self.kill();
        self.launch().unwrap_or_else(|log| panic!("the S3 server does not restart:\n{log}"));
    }

    /// The address of a store in its bucket.
    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{}/{prefix}", Self::BUCKET)
    }

    /// The variables that lead a client to it.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("AWS_ENDPOINT_URL", format!("http://{}", self.address)),
            ("AWS_ACCESS_KEY_ID", self.key_id.clone()),
            ("AWS_SECRET_ACCESS_KEY", self.secret.clone()),
        ]
    }

    /// An environment with only those.
    pub fn env(&self) -> Environment {
        self.variables().into_iter().collect()
    }

    /// The keys in its bucket that start with `prefix`, sorted.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let mut keys = Vec::new();
        loop {
            let after = keys.last().map_or("", String::as_str);
            let query = format!("?list-type=2&prefix={prefix}&start-after={after}");
            let page = self.call("GET", &query.replace('/', "%2F"), b"");
            let page = String::from_utf8_lossy(&page);
            let names = page.split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
            keys.extend(names.map(str::to_owned));
            if !page.contains("<IsTruncated>true") {
                return keys;
            }
        }
    }

    /// Reads an object.
    #[track_caller]
    pub fn get(&self, key: &str) -> Vec<u8> {
        self.call("GET", key, b"")
    }

    /// Writes an object, as another program would.
    #[track_caller]
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        self.call("PUT", key, bytes.as_ref());
    }

    /// Removes an object.
    #[track_caller]
    pub fn delete(&self, key: &str) {
        self.call("DELETE", key, b"");
    }

    /// Signs a request with its keys, whoever has signed it before, and returns the answer.
    pub fn send(&self, request: Message) -> io::Result<Message> {
        wire::exchange(self.address, (&self.key_id, &self.secret), request)
    }

    #[track_caller]
    fn call(&self, method: &str, key: &str, body: &[u8]) -> Vec<u8> {
        let answer = self.send(request(method, key, body)).expect("the server is running");
        assert!(answer.is_success(), "{method} {key}: {}", String::from_utf8_lossy(&answer.body));
        answer.body
    }

    /// Returns the server's output if it does not come up.
    fn launch(&self) -> Result<(), String> {
        let log = self.sandbox.path("log");
        let output = File::create(&log).expect("the sandbox is writable");
        let mut process = self
            .sandbox
            .command(self.sandbox.root(), program())
            .args(["server", "--quiet", "--address", &self.address.to_string()])
            .args(["--console-address", &free_address().to_string(), "data"])
            .envs([("MINIO_ROOT_USER", &self.key_id), ("MINIO_ROOT_PASSWORD", &self.secret)])
            .envs(["MINIO_BROWSER", "MINIO_UPDATE", "MINIO_CALLHOME_ENABLE"].map(|v| (v, "off")))
            // It then reserves little memory, and takes a folder on the system's disk.
            .env("MINIO_CI_CD", "on")
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("a descriptor is free"))
            .stderr(output)
            .spawn()
            .expect("the server is executable");
        let (start, mut is_up) = (Instant::now(), false);
        while !is_up && start.elapsed() < PATIENCE && matches!(process.try_wait(), Ok(None)) {
            thread::sleep(Duration::from_millis(25));
            is_up = self.send(request("GET", "?list-type=2", b"")).is_ok_and(|a| a.is_success());
        }
        *self.process.lock().expect("nothing panics with it") = Some(process);
        if is_up { Ok(()) } else { Err(fs::read_to_string(log).unwrap_or_default()) }
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn request(method: &str, key: &str, body: &[u8]) -> Message {
    Message::new(format!("{method} /{}/{key} HTTP/1.1", S3Server::BUCKET), body)
}

fn free_address() -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    listener.and_then(|listener| listener.local_addr()).expect("loopback has a free port")
}

fn program() -> PathBuf {
    let env = Environment::current();
    let path = |name| env.get(name).map(PathBuf::from);
    let caches = path("XDG_CACHE_HOME").or_else(|| Some(env.home()?.join(".cache")));
    let cache = path("BACKTRAIL_TEST_CACHE").or(caches.map(|dir| dir.join("backtrail-tests")));
    let program = cache.unwrap_or_default().join("s3/bin/minio");
    assert!(is_executable(&program), "{} is missing; run .ci/install-s3", program.display());
    program
}
