//! Has the nodes' filters painted as the light changes, the visitor walks and movers move.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, mpsc},
};

use glam::DVec3;

use super::{
    pace::Urgency, queue::BakeQueue, swaps::baked_node, turns::TurnedNodes, workers::TaskRunner,
};
use crate::{
    assets::cache::Cache,
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        file::CachedFile,
        lock,
        pose::Pose,
        text::printable,
    },
    model::update::{FilterTag, NodeKey, Update},
    scene::bake::{
        baker::Drawn,
        filter::painter::{Painter, Subject, Verdict},
        light::{LightInput, haze::Haze, levels::Levels},
    },
};

/// From the start of one round of painting to the next. A long round is followed by as long a rest.
const SHORTEST_ROUND: Micros = 40 * MILLISECOND;
/// The visitor or a mover must go this many metres before anything is looked at again.
const NOTICED_STEP: f64 = 0.1;
/// A file that keeps being outdated by what no filter can show is written no faster than this.
const REBAKED_BYTES_A_SECOND: u64 = 250_000;

pub struct Filters {
    nodes: BTreeMap<NodeKey, Node>,
    is_watched: bool,
    painter: Arc<Mutex<Painter>>,
    sender: mpsc::Sender<Message>,
    messages: mpsc::Receiver<Message>,
    /// The light that the last round was for.
    seen: (Arc<Levels>, Option<Haze>, DVec3),
    /// The time of the oldest change that is in no round yet, and whether it concerns every node.
    due: Option<(Micros, bool)>,
    /// The time of the oldest change in the round that is running, and when that began.
    round: Option<(Micros, Micros)>,
    next_round: Micros,
    /// The nodes that need a bake, and since when.
    outdated: BTreeMap<NodeKey, Micros>,
    turns: TurnedNodes,
}

struct Node {
    subject: Subject,
    /// Where it was in its last round. Nothing if it has had none.
    reviewed_at: Option<Pose>,
    next_bake: Micros,
    /// It has text, or textures that fade.
    follows_eye: bool,
}

enum Message {
    Reviewed(NodeKey, FilterTag, Box<Verdict>),
    RoundOver,
}

impl Node {
    fn picture(&self) -> Option<&CachedFile> {
        self.subject.painted.as_ref()?.picture.as_ref()
    }

    fn has_moved(&self) -> bool {
        let [least, most] = self.subject.map.bounds.map(glam::Vec3::from);
        let corner = least.abs().max(most.abs()).as_dvec3();
        let pose = self.subject.pose;
        self.reviewed_at.is_none_or(|before| {
            [DVec3::ZERO, corner].iter().any(|point| {
                before.transform(*point).distance(pose.transform(*point)) > NOTICED_STEP
            })
        })
    }

    fn note_turn(&self, key: NodeKey, turns: &mut TurnedNodes, now: Micros) {
        let Subject {
            map,
            shaded_at,
            pose,
            ..
        } = &self.subject;
        if map.takes_light {
            turns.note(key, shaded_at.rotation, pose.rotation, now);
        }
    }

    fn distance(&self, eye: DVec3) -> f64 {
        let eye = self.subject.pose.inverse().transform(eye).as_vec3();
        self.subject.map.nearest_to(eye).distance(eye).into()
    }
}

impl Filters {
    pub fn new(cache: Arc<Cache>, is_watched: bool) -> Self {
        let (sender, messages) = mpsc::channel();
        Self {
            nodes: BTreeMap::new(),
            is_watched,
            painter: Arc::new(Mutex::new(Painter::new(cache))),
            sender,
            messages,
            seen: Default::default(),
            due: None,
            round: None,
            next_round: 0,
            outdated: BTreeMap::new(),
            turns: TurnedNodes::default(),
        }
    }

    /// Takes a node's new file, which was baked at its drawable's pose and is now at `pose`.
    pub fn set(&mut self, key: NodeKey, drawn: Option<(&Drawn, Pose)>, now: Micros) {
        self.outdated.remove(&key);
        self.turns.forget(key);
        let Some((
            Drawn {
                drawable, source, ..
            },
            pose,
        )) = drawn
        else {
            self.nodes.remove(&key);
            return;
        };
        let node = Node {
            subject: Subject {
                tag: source.key,
                map: source.facts.map.clone(),
                shaded_at: drawable.pose,
                pose,
                painted: None,
            },
            reviewed_at: None,
            follows_eye: source.facts.map.is_fading() || !source.facts.map.fixed.texts.is_empty(),
            next_bake: now + u64::from(self.is_watched) * rest(key, source.facts.bytes),
        };
        node.note_turn(key, &mut self.turns, now);
        self.nodes.insert(key, node);
        self.due.get_or_insert((now, false));
        // The file is not shown until it has had its round.
        self.next_round = 0;
    }

    pub fn note_move(&mut self, key: NodeKey, pose: Pose, now: Micros) {
        if let Some(node) = self.nodes.get_mut(&key) {
            node.subject.pose = pose;
            node.note_turn(key, &mut self.turns, now);
            if self.due.is_none() && node.has_moved() {
                self.due = Some((now, false));
            }
        }
    }

    pub fn update(
        &mut self,
        light: &LightInput,
        run: &TaskRunner,
        queue: &mut BakeQueue,
        now: Micros,
    ) -> Vec<Update> {
        let (levels, haze, eye) = &self.seen;
        let has_walked = eye.distance(light.eye) > NOTICED_STEP
            && (light.haze.is_some() || self.nodes.values().any(|node| node.follows_eye));
        if !Arc::ptr_eq(levels, &light.current) || *haze != light.haze || has_walked {
            self.seen = (light.current.clone(), light.haze, light.eye);
            self.due = Some((self.due.map_or(now, |(since, _)| since), true));
        }
        let mut updates = self.collect(now);
        if self.round.is_none()
            && now >= self.next_round
            && let Some((since, is_for_all)) = self.due.take()
        {
            self.round = Some((since, now));
            self.next_round = now + SHORTEST_ROUND;
            self.start_round(light, is_for_all, run);
            updates.extend(self.collect(now));
        }
        let nodes = &self.nodes;
        let may_bake = |key: NodeKey| nodes[&key].next_bake <= now;
        let turned = self
            .turns
            .take_paused(may_bake, now)
            .into_iter()
            .map(|key| (key, now));
        for (key, since) in self
            .outdated
            .extract_if(.., |key, _| may_bake(*key))
            .chain(turned)
        {
            queue.mark_stale(
                baked_node(key),
                Urgency::Paced,
                nodes[&key].distance(light.eye),
                since,
            );
        }
        updates
    }

    /// New files go first, since they wait for it, and then the nearest.
    fn start_round(&mut self, light: &LightInput, is_for_all: bool, run: &TaskRunner) {
        let mut round = Vec::new();
        for (key, node) in self
            .nodes
            .iter_mut()
            .filter(|(_, node)| is_for_all || node.has_moved())
        {
            let rank = node
                .reviewed_at
                .replace(node.subject.pose)
                .map_or(-1.0, |_| node.distance(light.eye));
            let mut subject = node.subject.clone();
            if *key == NodeKey::Sky {
                // The sky is as far from one place as from another.
                subject.pose.position = light.eye;
            }
            round.push((rank, *key, subject));
        }
        let (painter, sender, light) = (self.painter.clone(), self.sender.clone(), light.clone());
        run(Box::new(move || {
            round.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut painter = lock(&painter);
            let reviews = round.iter().map(|(_, key, subject)| {
                Message::Reviewed(*key, subject.tag, painter.review(subject, &light).into())
            });
            // The only error is that the scene is gone.
            let _ = reviews
                .chain([Message::RoundOver])
                .try_for_each(|message| sender.send(message));
        }));
    }

    fn collect(&mut self, now: Micros) -> Vec<Update> {
        let mut updates = Vec::new();
        while let Some((since, began)) = self.round
            && let Ok(message) = self.messages.try_recv()
        {
            let Message::Reviewed(key, tag, verdict) = message else {
                self.round = None;
                if self.next_round > 0 {
                    self.next_round = self.next_round.max(now + (now - began));
                }
                break;
            };
            let Some(node) = self
                .nodes
                .get_mut(&key)
                .filter(|node| node.subject.tag == tag)
            else {
                continue;
            };
            if verdict.needs_bake {
                self.outdated.entry(key).or_insert(since);
            } else {
                self.outdated.remove(&key);
            }
            match verdict.painted {
                Some(Ok(painted)) => {
                    let before = node.subject.painted.replace(Arc::new(painted));
                    let picture = node.picture().cloned();
                    if before.is_none_or(|before| before.picture != picture) {
                        updates.push(Update::Filter(key, tag, picture));
                    }
                }
                Some(Err(error)) => {
                    tracing::warn!(
                        "a change of light or haze is not shown: {}",
                        printable(&format!("{error:#}"))
                    );
                    updates.push(Update::Filter(key, tag, node.picture().cloned()));
                }
                None => {}
            }
        }
        updates
    }

    pub fn picture(&self, key: NodeKey) -> Option<&CachedFile> {
        self.nodes.get(&key)?.picture()
    }

    /// The time of the oldest change that has not been painted or handed to the queue.
    pub fn backlog_since(&self) -> Option<Micros> {
        let unpainted = self
            .due
            .map(|(since, _)| since)
            .into_iter()
            .chain(self.round.map(|(since, _)| since));
        unpainted.chain(self.outdated.values().copied()).min()
    }
}

/// How long a new file stays before it may be baked again for its light or haze.
fn rest(key: NodeKey, bytes: usize) -> Micros {
    // A person is large and few, and is looked at.
    let longest = if matches!(key, NodeKey::Entity(_)) {
        2 * SECOND
    } else {
        10 * SECOND
    };
    (bytes as u64 * SECOND / REBAKED_BYTES_A_SECOND).min(longest)
}
