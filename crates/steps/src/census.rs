//! Finding which objects steps need, and whether they are there.

use std::collections::HashMap;
use std::io::Read as _;

use backtrail_git::{Kind, Mode, ObjectId, ObjectReader, PrivateRepo, Tree};
use bstr::{BString, ByteSlice as _};

use crate::capture::PATIENCE;
use crate::history::Link;
use crate::{Result, Steps};

/// Stops git from streaming large objects, which gives up at the first damaged copy.
pub(crate) const TRY_EVERY_COPY: &str = "core.bigFileThreshold=1024g";

/// The outcome of [`Steps::verify`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// How many steps were checked, in all work trees.
    pub steps: usize,
    /// The ids of the steps that cannot be restored in full.
    pub damaged: Vec<String>,
    /// How many branches have lost the record of a step, and with it all older ones.
    pub broken_branches: usize,
}

impl Health {
    /// Whether nothing is wrong.
    pub fn is_sound(&self) -> bool {
        self.damaged.is_empty() && self.broken_branches == 0
    }
}

/// How far a census trusts the store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scrutiny {
    /// A listed blob is taken to be intact, and a tree that cannot be read is an error.
    Listing,
    /// Every object is read and hashed.
    Content,
}

/// Walks from roots to objects, meeting each object once.
pub(crate) struct Census {
    store: PrivateRepo,
    objects: ObjectReader,
    scrutiny: Scrutiny,
    /// The size on disk of every stored object.
    pub(crate) sizes: HashMap<ObjectId, u64>,
    is_whole: HashMap<ObjectId, bool>,
    /// The whole objects met so far, each with a name that helps git to find deltas.
    pub(crate) found: Vec<(ObjectId, BString)>,
    /// Their size on disk.
    pub(crate) size: u64,
}

impl Census {
    pub(crate) fn new(steps: &Steps, scrutiny: Scrutiny) -> Result<Self> {
        let args =
            ["cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize:disk)"];
        let listing = steps.store.git().args(args).run()?;
        let sizes = listing.lines().filter_map(|line| {
            let (id, size) = line.to_str().ok()?.split_once(' ')?;
            Some((id.parse().ok()?, size.parse().ok()?))
        });
        Ok(Self {
            store: steps.store.clone(),
            objects: steps.objects(),
            scrutiny,
            sizes: sizes.collect(),
            is_whole: HashMap::new(),
            found: Vec::new(),
            size: 0,
        })
    }

    /// Counts a step in, and says whether it is whole.
    pub(crate) fn step(&mut self, link: &Link) -> Result<bool> {
        Ok(self.tree(link.tree)? && self.visit(link.id, Kind::Commit, b"")?)
    }

    /// Counts a tree in, and says whether it is whole.
    pub(crate) fn tree(&mut self, id: ObjectId) -> Result<bool> {
        self.visit(id, Kind::Tree, b"")
    }

    fn visit(&mut self, id: ObjectId, kind: Kind, name: &[u8]) -> Result<bool> {
        if let Some(is_whole) = self.is_whole.get(&id) {
            return Ok(*is_whole);
        }
        let size = self.sizes.get(&id).copied();
        let is_whole = size.is_some()
            && match (kind, self.scrutiny) {
                (Kind::Tree, Scrutiny::Listing) => {
                    let tree = self.objects.tree(id)?;
                    self.entries(tree)?
                }
                (_, Scrutiny::Listing) => true,
                (_, Scrutiny::Content) => match self.intact(id, kind)? {
                    Some(bytes) if kind == Kind::Tree => {
                        self.entries(Tree::parse(&bytes, id.format())?)?
                    }
                    bytes => bytes.is_some(),
                },
            };
        self.is_whole.insert(id, is_whole);
        if is_whole {
            self.found.push((id, name.replace("\n", " ").into()));
            self.size += size.unwrap_or(0);
        }
        Ok(is_whole)
    }

    fn entries(&mut self, tree: Tree) -> Result<bool> {
        let mut is_whole = true;
        for entry in tree.entries {
            let kind = if entry.mode == Mode::Tree { Kind::Tree } else { Kind::Blob };
            is_whole &= self.visit(entry.id, kind, &entry.name)?;
        }
        Ok(is_whole)
    }

    /// Reads an object, unless every copy of it is damaged.
    fn intact(&mut self, id: ObjectId, kind: Kind) -> Result<Option<Vec<u8>>> {
        let is_intact = |bytes: &Vec<u8>| id.format().hash(kind, bytes) == id;
        let mut bytes = Vec::new();
        if let Ok(Some(mut object)) = self.objects.open(id)
            && object.read_to_end(&mut bytes).is_ok()
            && is_intact(&bytes)
        {
            return Ok(Some(bytes));
        }
        // Git may have died of the object.
        self.objects = self.store.objects();
        let git = self.store.git().args(["-c", TRY_EVERY_COPY, "cat-file"]);
        match git.args([kind.to_string(), id.to_string()]).run() {
            Err(backtrail_git::Error::Failed { code: Some(_), .. }) => Ok(None),
            read => Ok(Some(read?).filter(is_intact)),
        }
    }
}

impl Steps {
    /// Reads and hashes everything that the steps of all work trees need.
    ///
    /// If anything is wrong, the next step stores the whole work tree afresh.
    /// [`Steps::repair`] clears the damage away.
    pub fn verify(&self) -> Result<Health> {
        let _upkeep = self.lock_upkeep()?;
        let chains = self.chains()?;
        let mut census = Census::new(self, Scrutiny::Content)?;
        let mut health = Health::default();
        for chain in chains {
            health.steps += chain.links.len();
            health.broken_branches += usize::from(chain.is_broken);
            for link in chain.links {
                if !census.step(&link)? {
                    health.damaged.push(link.saved.step.id);
                }
            }
        }
        if !health.is_sound() {
            self.forget_caches()?;
        }
        Ok(health)
    }

    /// Makes the next step of each work tree assume nothing about the store.
    pub(crate) fn forget_caches(&self) -> Result<()> {
        let _lock = self.store.lock(PATIENCE)?;
        let mut ledger = self.open_ledger()?;
        ledger.work_trees.clear();
        self.save_ledger(&ledger)
    }
}
