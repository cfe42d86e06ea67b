//! From variables, formulas and rows to a validated problem.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use irl_grad::Features;
use irl_table::{Error, Labels, Table, limits, quoted, same_heading};
use rustc_hash::FxHashSet;

use super::{
    Combinations, Description, FIRST_VARIABLE, Lookups, Panel, Scale, Starts,
    known::Known,
    lookup::Lookup,
    measure::{self, Evidence},
    moves::Moves,
    record,
    rules::{self, Parts, Rules},
    search::{Found, search},
    starts,
    states::free_in_periods,
    survey::Survey,
};
use crate::{
    Chance, Definition, Keep, NONE, Problem, RewardPer, Tables, Unrolled, Vocabulary,
    formulas::{Computed, Sites},
};

/// `fitted` describes the model that will be applied to the problem, if any.
pub(crate) fn build(
    definition: Definition,
    mut tables: Tables<&mut dyn Table>,
    keep: Keep,
    fitted: Option<&Arc<Description>>,
) -> Result<Problem, Error> {
    check(&definition, &tables)?;
    let survey = |table: &mut Option<&mut dyn Table>, name| {
        table.as_mut().map(|table| Survey::of(*table, &definition, name, keep)).transpose()
    };
    let mut shown = survey(&mut tables.demonstrations, "demonstrations")?
        .unwrap_or_else(|| Survey::empty(&definition));
    let (mut rules, lookups) =
        rules(&definition, &mut shown, &mut tables, fitted.map(Arc::as_ref))?;
    let columns = rules.lookup.iter().flat_map(|lookup| lookup.names.iter());
    let mut computed = Computed::new(
        &definition,
        &rules.scope,
        (FIRST_VARIABLE + definition.variables.len()..).zip(columns),
    )?;

    let combinations = RefCell::new(Combinations::new(
        rules.measures.iter().map(|own| own.scale.clone()).collect(),
    ));
    let vocabulary = Vocabulary { actions: rules.actions.clone(), ..Vocabulary::default() };
    let read = |table: &mut Option<&mut dyn Table>| {
        table.as_mut().map_or(Ok(Moves::default()), |table| {
            Moves::read(*table, &definition, &combinations, &vocabulary)
        })
    };
    let mut moves = read(&mut tables.demonstrations)?;
    let declared = declared_starts(&rules)?;
    let mut starts = Starts::default();
    declared.iter().for_each(|(values, _)| starts.push(0, values.iter().copied()));
    // A reward for each state needs all the states that it was fitted with.
    if let Some(fitted) = fitted.filter(|_| moves.all.is_empty() || computed.names.is_empty()) {
        inherit(&mut starts, fitted, &rules);
    }
    starts.iter().for_each(|(_, values)| combinations.borrow_mut().add(values));
    let fitted_states = combinations.borrow().len();
    let mut scored = read(&mut tables.held_out)?;

    let states = combinations.borrow();
    Evidence { states: &states, fitted_states, moves: &moves, fitted: fitted.map(Arc::as_ref) }
        .settle(&mut rules)?;
    let own_starts = with_rows(starts, &mut moves, &mut rules, &states)?;
    let starts = match scored.all.is_empty() {
        true => own_starts.clone(),
        false => with_rows(own_starts.clone(), &mut scored, &mut rules, &states)?,
    };
    if starts.periods.is_empty() {
        let message = "there is no state to start from; give `demonstrations` with a choice in them, \
             a model, or `starts`";
        return Err(Error::in_key("variables", message));
    }
    let found = search(&mut rules, &starts)?;
    let (features, names, by_action) = features(&mut computed, &rules, &found)?;

    let Found { structure, unrolled, places, codes, unfinished } = found;
    let actions = rules.actions.iter().map(String::from).collect();
    let description = Description {
        definition: Definition {
            actions,
            starts: BTreeMap::new(),
            encoding: None,
            fit: Default::default(),
            ..definition.clone()
        },
        measures: rules.measures.clone(),
        lookups: Arc::new(lookups),
        starts: own_starts,
    };
    let panel = Panel {
        description: Arc::new(description),
        fitted: fitted.cloned(),
        places,
        codes,
        unfinished,
        demonstrations: shown.copy.map(Arc::new),
        held_out: if keep == Keep::Episodes {
            survey(&mut tables.held_out, "held-out")?
        } else {
            None
        }
        .and_then(|own| own.copy)
        .map(Arc::new),
    };
    let place = |state| {
        panel.find(rules.settled(states.values(state as u32))).map_or(NONE, |place| place as u32)
    };
    let places = Vec::from_iter((0..states.len()).map(place));
    drop(states);

    let mut labelled = BTreeMap::new();
    for (values, share) in declared {
        let label =
            panel.find(values.into_iter()).map(|place| structure.vocabulary.states.get(place));
        label.inspect(|&label| *labelled.entry(label.into()).or_default() += share);
    }
    let unrolled = unrolled.map(|mdp| {
        Arc::new(Unrolled { mdp, dynamics: structure.dynamics.clone(), features: features.clone() })
    });
    let bare = Problem::bare(
        Definition { starts: labelled, ..definition.clone() },
        Arc::new(structure),
        features,
        names,
    );
    let mut problem =
        Problem { features_by_action: by_action, unrolled, panel: Some(Arc::new(panel)), ..bare };
    problem.check_can_end()?;
    let count = |table: Option<&mut dyn Table>, moves: &Moves| {
        table
            .map(|table| {
                record::count(
                    &problem,
                    table,
                    (moves, moves.warning(&rules)),
                    (&combinations, &places),
                    keep,
                )
            })
            .transpose()
    };
    (problem.demonstrations, problem.held_out) =
        (count(tables.demonstrations, &moves)?, count(tables.held_out, &scored)?);
    Ok(problem.with_goals_and_warnings())
}

/// Refuses keys that a panel cannot have, or that contradict each other.
fn check(definition: &Definition, tables: &Tables<&mut dyn Table>) -> Result<(), Error> {
    let Definition { variables, columns, .. } = definition;
    let unused = [
        (
            "goals",
            !definition.goals.is_empty() || columns.goal.is_some(),
            "make the goal a variable, and give `terminal` a formula",
        ),
        (
            "history",
            definition.history.is_some_and(|length| length > 1),
            "keep the past in a variable, such as last.next = \"action\"",
        ),
        (
            "positions",
            tables.positions.is_some(),
            "leave it out, since the report plots each variable",
        ),
        ("scales", tables.scales.is_some(), "leave it out"),
        ("network", definition.network, "leave it out"),
        ("zones", !definition.zones.is_empty(), "leave it out"),
        ("link_size", definition.link_size.is_some(), "leave it out"),
        ("demand", tables.demand.is_some(), "give `starts`"),
    ];
    if let Some((key, _, cure)) = unused.into_iter().find(|unused| unused.1) {
        return Err(Error::in_key(
            key,
            format!("a problem that [variables] describe cannot have `{key}`; {cure}"),
        ));
    } else if variables.len() > limits::VARIABLES {
        return Err(Error::in_key(
            "variables",
            format!("more than the limit of {} variables", limits::VARIABLES),
        ));
    }
    let [episode, _, _, action, ..] = columns.headings();
    for (index, (name, variable)) in variables.iter().enumerate() {
        let is_named = |heading: &str| same_heading(heading, name);
        let why = match &variable.chance {
            _ if [episode, action, "action"].into_iter().any(is_named) => {
                "is also the episode or the action; copy its column under another name"
            }
            _ if definition.horizon.is_some() && is_named("period") => {
                "has the name by which formulas read the period; leave it out, or rename it"
            }
            _ if variables.keys().take(index).any(|other| is_named(other)) => {
                "is listed twice; remove one"
            }
            None if !variable.given.is_empty() => {
                "has `given` but no `chance`; add one, or leave out the other"
            }
            Some(Chance::Known(_)) if tables.chances.iter().all(|(own, _)| own != name) => {
                "has no table of chances; give one, or \"increment\" or \"markov\""
            }
            _ => continue,
        };
        return Err(Error::in_entry("variables", name, format!("variable {} {why}", quoted(name))));
    }
    Ok(())
}

/// Settles the actions and the scales, and reads the tables that formulas and chances look up.
fn rules<'a>(
    definition: &'a Definition,
    survey: &mut Survey,
    tables: &mut Tables<&mut dyn Table>,
    fitted: Option<&Description>,
) -> Result<(Rules<'a>, Lookups), Error> {
    let mut actions = Labels::default();
    let declared =
        definition.actions.iter().chain(fitted.iter().flat_map(|own| &own.definition.actions));
    declared.for_each(|action| _ = actions.find_or_push(action));
    if actions.is_empty() {
        survey.actions.add_to(&mut actions, "`actions`")?;
    }
    if actions.is_empty() {
        return Err(Error::in_key(
            "variables",
            "no demonstration shows an action; list them, as in actions = [\"keep\", \"replace\"]",
        ));
    }
    let (actions, given) = (Arc::new(actions), rules::given(definition)?);
    let remarks = survey.variables.iter().map(|own| own.first_text().unwrap_or_default()).collect();
    let mut scales = Vec::new();
    for ((name, variable), gathered) in definition.variables.iter().zip(&mut survey.variables) {
        let fitted =
            fitted.and_then(|fitted| fitted.variable(name)).map(|(_, measure)| &measure.scale);
        scales.push(measure::scale(name, variable, gathered, fitted)?);
    }

    let (mut known, mut lookups) = (Vec::new(), Lookups::default());
    for (index, (name, variable)) in definition.variables.iter().enumerate() {
        let is_known = matches!(variable.chance, Some(Chance::Known(_)));
        let table = tables.chances.iter_mut().find(|(own, _)| is_known && own == name);
        let read = table.map(|(_, table)| {
            Known::read(*table, definition, (index, &given[index]), &actions, &mut scales)
        });
        let (table, copy) = read.transpose()?.unzip();
        known.push(table);
        lookups.chances.extend(copy.map(|copy| (name.clone(), copy)));
    }
    let read = tables
        .features
        .as_mut()
        .map(|table| Lookup::read(*table, definition, &actions, &mut scales));
    let (lookup, copy) = read.transpose()?.unzip();
    lookups.features = copy;
    Ok((Rules::new(definition, Parts { actions, scales, remarks, given, known, lookup })?, lookups))
}

/// The values and the share of each of the definition's `starts`.
fn declared_starts(rules: &Rules) -> Result<Vec<(Vec<f64>, f64)>, Error> {
    let scales = rules.measures.iter().enumerate().map(|(at, own)| (rules.name(at), &own.scale));
    let parse = |(label, &share): (&String, _)| {
        Ok((
            starts::parse(label, scales.clone())
                .map_err(|why| Error::in_entry("starts", label, why))?,
            share,
        ))
    };
    rules.definition.starts.iter().map(parse).collect()
}

/// Adds the states that a model was fitted with, if it has these variables.
fn inherit(starts: &mut Starts, fitted: &Description, rules: &Rules) {
    let is_text = |scale: &Scale| scale.labels().is_some();
    let own =
        rules.measures.iter().enumerate().map(|(at, own)| (rules.name(at), is_text(&own.scale)));
    if own.eq(fitted.scales().map(|(name, scale)| (name, is_text(scale)))) {
        let horizon = rules.definition.horizon;
        for (period, values) in
            fitted.starts.iter().filter(|(period, _)| horizon.is_none_or(|end| *period < end))
        {
            starts
                .push(horizon.map_or(0, |_| period as u32), rules.settled(values.iter().copied()));
        }
    }
}

/// Checks the moves of a table, and adds the state of each.
fn with_rows(
    mut starts: Starts,
    moves: &mut Moves,
    rules: &mut Rules,
    states: &Combinations,
) -> Result<Starts, Error> {
    moves.check(rules, states)?;
    let shown =
        FxHashSet::from_iter(moves.all.iter().map(|(shown, _)| (shown.period, shown.state)));
    shown.into_iter().for_each(|(period, state)| starts.push(period, states.values(state)));
    let mut settled = Starts::default();
    starts.iter().for_each(|(period, values)| {
        settled.push(period as u32, rules.settled(values.iter().copied()))
    });
    Ok(settled.distinct())
}

/// The features, their names, and whether they belong to actions.
fn features(
    computed: &mut Computed,
    rules: &Rules,
    found: &Found,
) -> Result<(Features, Arc<Labels>, bool), Error> {
    let Found { structure, unrolled, places, codes, unfinished } = found;
    if computed.names.is_empty() {
        let per = rules.definition.reward_per;
        let (features, names) = structure.free_rewards(per)?;
        let features = match unrolled {
            Some(unrolled) => free_in_periods(&features, &structure.mdp, unrolled, unfinished)?,
            None => features,
        };
        return Ok((features, names, per == Some(RewardPer::Pair)));
    }
    let table_by_action = rules.lookup.as_ref().is_some_and(Lookup::is_by_action);
    let sites = Sites { structure, unrolled: unrolled.as_ref(), table_by_action };
    let scope = &rules.scope;
    let describe = |state, _, slots: &mut [f64]| {
        let values = codes.iter().enumerate().map(|(at, own)| own.value(places.value(state, at)));
        slots[FIRST_VARIABLE..].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        if unfinished[state] {
            return Ok(false);
        }
        rules.lookup.iter().try_for_each(|lookup| lookup.fill(scope, slots)).map(|()| true)
    };
    let features = computed.features(scope, &sites, describe)?;
    Ok((features, Arc::new(computed.names.clone()), computed.by_action(&sites)))
}
