# Every phase that a workflow can name. `needs` lists the only earlier work that a phase is shown.
clarify:
  agent: brainstormer
  team: [researcher, brainstormer, tech-lead]
  task: Work out what is really being asked. Give the ways in which it could be read, and the questions that only the user can answer.
  exit: [options]
  asks_user: true
ideas:
  agent: brainstormer
  team: [researcher, brainstormer, tech-lead]
  task: Give ideas that differ in kind, each with what it costs.
  needs: [clarify]
  exit: [options]
brainstorm:
  agent: brainstormer
  team: [researcher, brainstormer, tech-lead]
  task: Give the approaches that could deliver this, and say which you lean to.
  exit: [options]
  offers_design: true
recommend:
  agent: brainstormer
  team: [researcher, brainstormer, tech-lead]
  task: Weigh the options against what was found, and recommend one.
  needs: [clarify, research, scout]
  exit: [options]
  offers_design: true
research:
  agent: researcher
  team: [tech-lead, researcher, reviewer]
  task: Find the facts that the work depends on, such as how the libraries in use behave and what has been decided before.
  needs: [clarify, brainstorm, debug]
  exit: [sourced]
answer:
  agent: researcher
  team: [tech-lead, researcher, reviewer]
  task: Answer the request.
  needs: [clarify, scout, research]
  exit: [sourced]
scout:
  agent: scouter
  team: [researcher, scouter, tech-lead]
  task: Find the code that this request concerns, and what constrains a change to it.
  needs: [brainstorm, strategy]
  exit: [files]
data:
  agent: database-architect
  team: [tech-lead, database-architect, reviewer]
  task: Design what is stored, and how existing data gets there.
  when: it changes what is stored, or how
  needs: [brainstorm, scout]
  exit: [coverage]
design:
  agent: designer
  team: [tech-lead, designer, reviewer]
  task: Design the interface.
  when: it changes a screen or a page that people see
  needs: [brainstorm, research, scout]
  exit: [coverage]
plan:
  agent: planner
  team: [tech-lead, planner, security-engineer]
  task: Plan the work.
  needs: [brainstorm, research, scout, data, design, debug, root-cause]
  exit: [tasks]
  offers_design: true
adversarial-plan:
  agent: planner
  does: plan
  needs: [research, scout, design]
  offers_design: true
debug:
  agent: debugger
  team: [tech-lead, debugger, reviewer]
  task: Find the cause. Do not mend it.
  when: failing
  needs: [test, write]
  exit: [cause, reproduction]
reproduce:
  agent: debugger
  team: [tech-lead, debugger, reviewer]
  task: Find the smallest case that shows the problem, and where it first appears.
  needs: [scout]
  exit: [cause, reproduction]
root-cause:
  agent: debugger
  team: [tech-lead, debugger, reviewer]
  task: Trace the problem back to its root, and say where else the same fault lies.
  needs: [scout, reproduce]
  exit: [cause]
engineer:
  agent: engineer
  team: [tech-lead, engineer, reviewer]
  does: code
  task: Make the change.
  needs: [scout, debug, data, design, plan]
  exit: [changed, checks]
test:
  agent: tester
  team: [tech-lead, tester, security-engineer]
  does: code
  task: See that each requirement has a test, and add those that are missing. Change only tests.
  needs: [debug, engineer]
  exit: [tested, checks]
strategy:
  agent: tester
  team: [tech-lead, tester, security-engineer]
  task: Say what to test for each requirement, at which level, and what is not worth testing.
  exit: [coverage]
write:
  agent: tester
  team: [tech-lead, tester, security-engineer]
  does: code
  task: Write the tests. Change only tests, and leave failing any test that shows a real bug.
  needs: [strategy, scout]
  exit: [tested]
coverage:
  agent: tester
  team: [tech-lead, tester, security-engineer]
  task: Say what the tests now cover, and what they still miss. Give no percentage that was not measured.
  needs: [strategy, write, debug]
  exit: [tested]
review:
  agent: reviewer
  does: review
  needs: [design, engineer, test]
  exit: [no_blocker]
devops:
  agent: devops-engineer
  team: [tech-lead, devops-engineer, security-engineer]
  task: Say how this change is released.
  when: it touches deployment, settings, infrastructure or stored data
  needs: [plan, engineer]
  exit: [rollout]
draft:
  agent: reporter
  team: [project-manager, reporter, reviewer]
  task: Write the report.
  needs: [research, scout]
  exit: [paths]
finish:
  agent: reporter
  team: [project-manager, reporter, reviewer]
  task: Check the draft against the project, cut what the reader does not need, and give the finished report.
  needs: [draft]
  exit: [paths]
requirements:
  agent: business-analyst
  team: [project-manager, business-analyst, reviewer]
  task: Set out the users and the business rules that the code serves.
  needs: [scout]
  exit: [sourced]
security-review:
  agent: security-engineer
  team: [tech-lead, security-engineer, reviewer]
  task: Review the security of what was scouted.
  needs: [scout]
  exit: [sourced]
docs:
  agent: docs-manager
  team: [project-manager, docs-manager, reviewer]
  task: Write the documentation.
  needs: [scout, requirements, security-review]
  exit: [paths]
checks:
  agent: tester
  does: checks
readiness:
  agent: devops-engineer
  team: [tech-lead, devops-engineer, security-engineer]
  task: Say whether this is ready to release, from the review and the checks, and what stands in the way.
  needs: [review, checks]
  exit: [rollout]
deploy:
  agent: devops-engineer
  does: deploy
verify:
  agent: devops-engineer
  does: verify
