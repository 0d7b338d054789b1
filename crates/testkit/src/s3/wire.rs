//! Just enough HTTP and signing to look into a bucket without the code under test.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read as _, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use hmac::{Hmac, KeyInit as _, Mac as _};
use jiff::Timestamp;
use sha2::{Digest as _, Sha256};

/// An HTTP request or answer.
#[derive(Clone, Debug)]
pub struct Message {
    /// The first line, such as `PUT /bucket/key HTTP/1.1`.
    pub line: String,
    /// The headers, with their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body.
    pub body: Vec<u8>,
}

impl Message {
    /// One with no header but its length.
    pub fn new(line: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let headers = [("content-length".to_owned(), body.len().to_string())].into();
        Self { line: line.into(), headers, body }
    }

    /// Reads a request that states its length, or has no body.
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut message = Self::read_head(stream)?;
        let length = message.headers.get("content-length").and_then(|text| text.parse().ok());
        message.body.resize(length.unwrap_or(0), 0);
        stream.read_exact(&mut message.body).map(|()| message)
    }

    /// Writes it as it is.
    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let headers: String = self.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        stream
            .write_all(&[format!("{}\r\n{headers}\r\n", self.line).as_bytes(), &self.body].concat())
    }

    pub(super) fn is_success(&self) -> bool {
        self.word(1).starts_with('2')
    }

    fn word(&self, index: usize) -> &str {
        self.line.split(' ').nth(index).unwrap_or_default()
    }

    fn read_head(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = stream.lines();
        let mut next = || lines.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
        let (line, mut headers) = (next()?, BTreeMap::new());
        while let Some((name, value)) = next()?.split_once(':') {
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        Ok(Self { line, headers, body: Vec::new() })
    }
}

/// Sends a request as HTTP/1.0, whose answer is never chunked and ends with the connection.
pub(super) fn exchange(
    to: SocketAddr,
    keys: (&str, &str),
    mut request: Message,
) -> io::Result<Message> {
    request.line = request.line.replace("HTTP/1.1", "HTTP/1.0");
    sign(&mut request, to, keys);
    let mut stream = TcpStream::connect(to)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    request.write(&mut stream)?;
    let mut stream = BufReader::new(stream);
    let mut answer = Message::read_head(&mut stream)?;
    stream.read_to_end(&mut answer.body).map(|_| answer)
}

/// AWS Signature Version 4, over the fewest headers that it allows.
fn sign(request: &mut Message, to: SocketAddr, (key_id, secret): (&str, &str)) {
    const SIGNED: [&str; 3] = ["host", "x-amz-content-sha256", "x-amz-date"];
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    let values = [to.to_string(), "UNSIGNED-PAYLOAD".to_owned(), time.clone()];
    let headers: String = SIGNED.iter().zip(&values).map(|(k, v)| format!("{k}:{v}\n")).collect();
    let (path, query) = request.word(1).split_once('?').unwrap_or((request.word(1), ""));
    let mut query: Vec<_> = query.split('&').collect();
    query.sort_unstable();

    let (names, scope) = (SIGNED.join(";"), format!("{}/us-east-1/s3/aws4_request", &time[..8]));
    let canonical = [request.word(0), path, &query.join("&"), &headers, &names, &values[1]];
    let digest = hex::encode(Sha256::digest(canonical.join("\n")));
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}");
    let steps = scope.split('/').chain([text.as_str()]);
    let signature = hex::encode(steps.fold(format!("AWS4{secret}").into_bytes(), |key, step| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("a key may have any length");
        mac.chain_update(step).finalize().into_bytes().to_vec()
    }));
    request.headers.extend(SIGNED.map(str::to_owned).into_iter().zip(values));
    let fields =
        format!("Credential={key_id}/{scope}, SignedHeaders={names}, Signature={signature}");
    request.headers.insert("authorization".to_owned(), format!("AWS4-HMAC-SHA256 {fields}"));
}
