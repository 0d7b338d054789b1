//! The parts of a transcript format that must survive byte for byte.

/// Where a transcript format keeps its ids, signatures, encrypted blocks and images.
///
/// A place is a path from the top of a record: keys joined by `.`, with `[]` for every element of
/// an array, as in `message.content[].id`. A string there is spared only if it also has the right
/// shape. The same key anywhere else, such as in a tool's input, is redacted like any other.
///
/// ```
/// use backtrail_redact::Places;
///
/// let places = Places::new()
///     .id("uuid")
///     .signed("message.content[]", "thinking", "signature")
///     .image("message.content[].source.data");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Places {
    role: Option<Role>,
    steps: Vec<(String, Self)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Id,
    Encrypted,
    Image,
    SignedText,
    Signature,
}

const ELEMENT: &str = "[]";
const MAX_ID_LEN: usize = 256;

impl Places {
    /// Returns a table that spares nothing.
    pub const fn new() -> Self {
        Self { role: None, steps: Vec::new() }
    }

    /// Spares an id: up to 256 letters, digits and `_-.|`.
    #[must_use]
    pub fn id(self, path: &str) -> Self {
        self.with(path, Role::Id)
    }

    /// Spares an encrypted block in base64.
    #[must_use]
    pub fn encrypted(self, path: &str) -> Self {
        self.with(path, Role::Encrypted)
    }

    /// Spares base64 that decodes to the start of a PNG, JPEG, GIF or WebP image, also in a
    /// `data:` URL.
    #[must_use]
    pub fn image(self, path: &str) -> Self {
        self.with(path, Role::Image)
    }

    /// Spares the base64 member `signature` of the object at `path`, unless the member `text` had
    /// to change. Then the signature no longer holds, and it becomes the empty string.
    /// `signature` may be a path within the object.
    #[must_use]
    pub fn signed(self, path: &str, text: &str, signature: &str) -> Self {
        self.with(&format!("{path}.{text}"), Role::SignedText)
            .with(&format!("{path}.{signature}"), Role::Signature)
    }

    fn with(mut self, path: &str, role: Role) -> Self {
        let mut place = &mut self;
        for step in path.replace(ELEMENT, ".[]").split('.').filter(|step| !step.is_empty()) {
            let index = place.steps.iter().position(|(name, _)| name == step);
            let index = index.unwrap_or_else(|| {
                place.steps.push((step.to_owned(), Self::new()));
                place.steps.len() - 1
            });
            place = &mut place.steps[index].1;
        }
        place.role = Some(role);
        self
    }

    pub(crate) fn member(&self, key: &[u8]) -> Option<&Self> {
        self.step(key).filter(|_| key != ELEMENT.as_bytes())
    }

    pub(crate) fn element(&self) -> Option<&Self> {
        self.step(ELEMENT.as_bytes())
    }

    fn step(&self, step: &[u8]) -> Option<&Self> {
        self.steps.iter().find(|(name, _)| name.as_bytes() == step).map(|(_, place)| place)
    }

    pub(crate) fn role(&self) -> Option<Role> {
        self.role
    }
}

impl Role {
    /// Whether `raw`, the inside of a JSON string, is what belongs in this place.
    pub(crate) fn spares(self, raw: &[u8]) -> bool {
        match self {
            Self::Id => {
                raw.len() <= MAX_ID_LEN
                    && raw.iter().all(|b| b.is_ascii_alphanumeric() || b"_-.|".contains(b))
            }
            Self::Encrypted | Self::Signature => is_base64(raw),
            Self::Image => {
                let raw = without_data_url(raw);
                starts_like_an_image(raw) && is_base64(raw)
            }
            Self::SignedText => false,
        }
    }
}

/// Accepts both alphabets, and the `\/` that some JSON writers emit.
fn is_base64(raw: &[u8]) -> bool {
    let body = raw.strip_suffix(b"==").or_else(|| raw.strip_suffix(b"=")).unwrap_or(raw);
    // Not `all`: without an early exit the loop is vectorised, and images are megabytes long.
    let in_alphabet = body.iter().fold(true, |so_far, &b| {
        so_far & (b.is_ascii_alphanumeric() | matches!(b, b'+' | b'/' | b'-' | b'_' | b'\\'))
    });
    in_alphabet && memchr::memchr_iter(b'\\', body).all(|at| body.get(at + 1) == Some(&b'/'))
}

fn without_data_url(raw: &[u8]) -> &[u8] {
    let data = |kind: &str| {
        raw.strip_prefix(b"data:image/")?.strip_prefix(kind.as_bytes())?.strip_prefix(b";base64,")
    };
    ["png", "jpeg", "gif", "webp"].into_iter().find_map(data).unwrap_or(raw)
}

/// Compares with the base64 of each format's magic number.
fn starts_like_an_image(raw: &[u8]) -> bool {
    let head: Vec<u8> = raw.iter().copied().filter(|&b| b != b'\\').take(16).collect();
    let is_webp = head.starts_with(b"UklGR") && head.ends_with(b"RUJQ");
    is_webp || [&b"iVBORw0KGg"[..], b"/9j/", b"R0lGOD"].iter().any(|magic| head.starts_with(magic))
}
