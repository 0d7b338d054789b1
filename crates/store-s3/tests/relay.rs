//! A stand-in for the endpoint, with which a test watches or upsets single requests.

use std::io::BufReader;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::thread;

use backtrail_testkit::Message;

/// Serves on loopback until the tests end, and returns the URL. `None` cuts the connection.
pub(crate) fn serve(answer: impl Fn(Message) -> Option<Message> + Send + Sync + 'static) -> String {
    let (listener, answer) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || {
                let mut answer = answer(Message::read(&mut BufReader::new(&stream)).ok()?)?;
                answer.headers.insert("connection".into(), "close".into());
                answer.write(&mut stream).ok()
            });
        }
    });
    url
}

/// Whether a request has this method, and this text in its path.
pub(crate) fn is(request: &Message, method: &str, path: &str) -> bool {
    request.line.starts_with(method) && request.line.contains(path)
}
