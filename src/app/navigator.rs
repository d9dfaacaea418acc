//! Where the visitor has been and is going, and what a link from a world may do about that.

use anyhow::Result;

use super::travel::{TravelCause, TravelRequest};
use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    overte::address::parse_viewpoint,
};

const HISTORY_LENGTH: usize = 32;
/// After a portal, so many places may each send the visitor on, within this time of having loaded.
const MOST_HOPS: u8 = 5;
const REDIRECT_TIME: Micros = 10 * SECOND;

/// What ends a stay, or a journey before its time.
pub enum Navigation {
    Go(TravelRequest),
    Leave,
}

#[derive(Default)]
pub struct Navigator {
    history: Vec<TravelRequest>,
    under_way: Option<TravelRequest>,
    /// The way back to where the visitor last stood in a world that had loaded.
    left: Option<TravelRequest>,
    question: Question,
    /// When the world had loaded, once it has.
    arrived_at: Option<Micros>,
    /// A move within the world that waits for its path to be found, with that path and the way back.
    local_move: Option<(String, TravelRequest, Option<TravelRequest>)>,
}

/// A world's request to send the visitor elsewhere, which needs the user's yes.
#[derive(Default)]
enum Question {
    #[default]
    None,
    GoTo(Box<TravelRequest>),
    GoBack,
    /// The user has refused a request in this world, so later ones are dropped.
    Refused,
}

pub enum LinkOutcome {
    /// The link names a spot in this world.
    Move(Pose),
    Go(TravelRequest),
    /// The user is to be shown the question.
    Ask,
    Nothing,
}

/// A journey that has failed.
#[derive(Default)]
pub struct FailedJourney {
    /// Where the journey was to, if a portal began it.
    pub portal_to: Option<String>,
    /// Where to go now, if the world that was left has been lost.
    pub fallback: Option<TravelRequest>,
}

impl Navigator {
    /// `here` is the way back, if the visitor is in a world that has loaded.
    pub fn depart(&mut self, request: TravelRequest, here: Option<TravelRequest>) {
        self.under_way = Some(request);
        self.left = here.or(self.left.take());
    }

    /// Gives the request that has now been met.
    pub fn arrive(&mut self, now: Micros) -> Option<TravelRequest> {
        let request = self.under_way.take()?;
        let left = self.left.take();
        self.arrived_at = Some(now);
        self.remember(&request, left);
        Some(request)
    }

    fn remember(&mut self, request: &TravelRequest, left: Option<TravelRequest>) {
        match request.cause {
            TravelCause::Return => _ = self.history.pop_if(|last| last.address == request.address),
            TravelCause::Script => {}
            _ => self.history.extend(left),
        }
        self.history
            .drain(..self.history.len().saturating_sub(HISTORY_LENGTH));
    }

    /// The journey that is under way leads to the world that the visitor is in.
    pub fn stay(&mut self) {
        (self.under_way, self.left) = (None, None);
    }

    pub fn begin_local_move(
        &mut self,
        path: String,
        request: TravelRequest,
        here: Option<TravelRequest>,
    ) {
        self.local_move = Some((path, request, here));
    }

    /// The path that the user has typed, until it has been found.
    pub fn awaited_path(&self) -> Option<&str> {
        let (path, request, _) = self.local_move.as_ref()?;
        (request.cause == TravelCause::User).then_some(path)
    }

    /// Gives the move that has waited for this path.
    pub fn end_local_move(&mut self, path: &str, is_found: bool) -> Option<TravelRequest> {
        let (_, request, left) = self.local_move.take_if(|(wanted, ..)| wanted == path)?;
        if is_found {
            self.remember(&request, left);
        }
        Some(request)
    }

    pub fn fail(&mut self, is_world_intact: bool) -> FailedJourney {
        let left = self.left.take();
        let Some(request) = self.under_way.take() else {
            return FailedJourney::default();
        };
        FailedJourney {
            portal_to: matches!(request.cause, TravelCause::Portal | TravelCause::Redirect)
                .then(|| request.address.name().into()),
            fallback: if is_world_intact { None } else { left },
        }
    }

    pub fn back(&self) -> Option<TravelRequest> {
        self.history.last().cloned()
    }

    /// Takes a link from the world that `here` led to. With none, it asks for the last place. It needs no
    /// yes if it stays in this world, or if the visitor has walked into it or into a portal that has just led here.
    pub fn follow_link(
        &mut self,
        link: Option<&str>,
        is_portal: bool,
        here: &TravelRequest,
        now: Micros,
    ) -> Result<LinkOutcome> {
        if let Some(feet) = link
            .filter(|link| link.starts_with('/'))
            .and_then(parse_viewpoint)
        {
            return Ok(LinkOutcome::Move(feet));
        }
        let request = link.map(|link| here.follow(link)).transpose()?;
        let is_redirect =
            here.hops_left > 0 && self.arrived_at.is_none_or(|at| now < at + REDIRECT_TIME);
        let go = |request, cause, hops_left| {
            Ok(LinkOutcome::Go(TravelRequest {
                cause,
                hops_left,
                ..request
            }))
        };
        let request = match request {
            Some(request) if is_portal => return go(request, TravelCause::Portal, MOST_HOPS),
            None if is_portal => {
                return Ok(self.back().map_or(LinkOutcome::Nothing, LinkOutcome::Go));
            }
            Some(request) if request.path_within(&here.address).is_some() => {
                return go(request, TravelCause::Script, 0);
            }
            Some(request) if is_redirect => {
                return go(request, TravelCause::Redirect, here.hops_left - 1);
            }
            other => other,
        };
        match self.question {
            Question::Refused => return Ok(LinkOutcome::Nothing),
            Question::None => {
                self.question =
                    request.map_or(Question::GoBack, |request| Question::GoTo(request.into()))
            }
            // The question is not replaced while it is on show, or the answer could be to another.
            _ => {}
        }
        Ok(LinkOutcome::Ask)
    }

    /// Where a world wants to send the visitor.
    pub fn question(&self) -> Option<String> {
        match &self.question {
            Question::GoTo(request) => Some(request.address.to_string()),
            Question::GoBack => Some("the last place".into()),
            Question::None | Question::Refused => None,
        }
    }

    pub fn answer(&mut self, is_accepted: bool) -> Option<TravelRequest> {
        match std::mem::take(&mut self.question) {
            Question::GoTo(request) if is_accepted => Some(*request),
            Question::GoBack if is_accepted => self.back(),
            _ => {
                self.question = Question::Refused;
                None
            }
        }
    }

    pub fn forget_world(&mut self) {
        (self.question, self.arrived_at, self.local_move) = (Question::None, None, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::overte::address::Address;

    fn to(host: &str) -> TravelRequest {
        TravelRequest::to(Address::parse(host).unwrap())
    }

    fn back_to(host: &str) -> Option<TravelRequest> {
        Some(TravelRequest {
            cause: TravelCause::Return,
            ..to(host)
        })
    }

    fn name(request: Option<TravelRequest>) -> Option<String> {
        request.map(|request| request.address.name().into())
    }

    #[test]
    fn going_back_undoes_one_journey_and_a_failed_one_leaves_no_trace() {
        let mut navigator = Navigator::default();
        navigator.depart(to("b.test"), back_to("a.test"));
        navigator.arrive(0);
        navigator.depart(to("c.test"), back_to("b.test"));
        // Changing one's mind on the way does not lose the way back.
        navigator.depart(to("d.test"), None);
        let fallback = navigator.fail(false).fallback;
        assert_eq!(name(fallback.clone()).unwrap(), "b.test");
        navigator.depart(fallback.unwrap(), None);
        navigator.arrive(0);

        assert_eq!(name(navigator.back()).unwrap(), "a.test");
        navigator.depart(navigator.back().unwrap(), back_to("b.test"));
        navigator.arrive(0);
        assert_eq!(name(navigator.back()), None);
    }

    #[test]
    fn places_behind_a_portal_send_the_visitor_on_only_a_few_times_and_only_on_arrival() {
        let follow = |here: &TravelRequest, is_portal, now| {
            let mut navigator = Navigator::default();
            navigator.depart(here.clone(), None);
            navigator.arrive(0);
            let link = format!("hifi://{}x.test", here.hops_left);
            match navigator
                .follow_link(Some(&link), is_portal, here, now)
                .unwrap()
            {
                LinkOutcome::Go(request) => Some(request),
                _ => None,
            }
        };
        let first = follow(&to("a.test"), true, 0);
        assert!(follow(first.as_ref().unwrap(), false, REDIRECT_TIME).is_none());
        assert_eq!(
            std::iter::successors(first, |here| follow(here, false, 0)).count(),
            6
        );
    }

    #[test]
    fn a_scripts_link_needs_a_yes_to_the_question_on_show_and_is_not_asked_again_after_a_no() {
        let mut navigator = Navigator::default();
        let here = to("a.test");
        let follow = |navigator: &mut Navigator, link, is_portal| {
            navigator
                .follow_link(Some(link), is_portal, &here, 0)
                .unwrap()
        };
        assert!(matches!(
            follow(&mut navigator, "/1,2,3", false),
            LinkOutcome::Move(_)
        ));
        assert!(matches!(
            follow(&mut navigator, "hifi://b.test", true),
            LinkOutcome::Go(_)
        ));
        assert!(matches!(
            follow(&mut navigator, "hifi://c.test", false),
            LinkOutcome::Ask
        ));
        follow(&mut navigator, "hifi://d.test", false);
        assert_eq!(name(navigator.answer(true)).unwrap(), "c.test");

        follow(&mut navigator, "hifi://d.test", false);
        assert_eq!(name(navigator.answer(false)), None);
        assert!(matches!(
            follow(&mut navigator, "hifi://d.test", false),
            LinkOutcome::Nothing
        ));
    }
}
