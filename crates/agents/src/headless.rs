/// A run of an agent that only answers: it reads a prompt on standard input and prints the reply.
///
/// The prompt is untrusted. So the run has no tools, MCP servers or hooks, reads no file that the
/// prompt mentions, and saves no session.
#[derive(Clone, Copy, Debug)]
pub struct Headless {
    /// The program's name.
    pub program: &'static str,
    /// Its arguments.
    pub args: &'static [&'static str],
    /// The variables to set.
    pub set: &'static [(&'static str, &'static str)],
    /// The variables that would tie it to a session in which it is started.
    pub unset: &'static [&'static str],
}
