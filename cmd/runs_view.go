package cmd

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/safetext"
	"github.com/vapi/vapi/router"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/swarm/agent"
)

const (
	// shownWords is as much of a task or of a model's aside as a log shows.
	shownWords = 160
	gaugeWidth = 20
)

// A runView writes runs' events as they come, under the name of whose they are.
type runView struct {
	f *os.File
	// run and step are those of the last line.
	run  string
	step int
}

func (v *runView) show(lines ...agent.Line) error {
	var page strings.Builder
	for _, line := range lines {
		v.write(&page, line)
	}
	_, err := io.WriteString(v.f, safetext.Text(page.String()))
	return err
}

func (v *runView) write(w io.Writer, l agent.Line) {
	text := describeEvent(l)
	if text == "" {
		return
	}
	showsBudget := l.Receipt != "" && l.Budget != nil
	if l.Abreast { // their lines mingle, so each says whose it is
		if showsBudget {
			text += fmt.Sprintf(" %s left.", max(*l.Budget-l.Spent, 0))
		}
		hang(w, v.f, l.Member+"  ", text)
		return
	}
	if l.RunID != v.run {
		fmt.Fprintf(w, "%s  %s\n", l.Member, l.RunID)
		v.run, v.step = l.RunID, 0
	}
	const indent = "      "
	prefix := indent
	if l.Step != v.step && l.Kind != agent.EventEnd && l.Kind != agent.EventReturn {
		prefix, v.step = fmt.Sprintf("%4d  ", l.Step), l.Step
	}
	hang(w, v.f, prefix, text)
	if showsBudget {
		fmt.Fprintln(w, indent+gauge(l.Spent, *l.Budget))
	}
}

// describeEvent is empty for an event that the next one tells better.
func describeEvent(l agent.Line) string {
	switch l.Kind {
	case agent.EventStart:
		if l.Budget == nil {
			return "Task: " + safetext.Clip(l.Text, shownWords)
		}
		return fmt.Sprintf("Task, for up to %s: %s", *l.Budget, safetext.Clip(l.Text, shownWords))
	case agent.EventResume:
		return "Resumed."
	case agent.EventReply:
		if text := safetext.Line(l.Text); text != "" && len(l.Calls) > 0 {
			return "“" + safetext.Clip(text, shownWords) + "”"
		}
		if l.Receipt != "" {
			return "Paid for the model's reply."
		}
		return ""
	case agent.EventIntent:
		if l.Tool == "call_pay" {
			return ""
		}
	case agent.EventWaiting:
		return l.Text + " Waiting for approval " + l.Approval + "."
	case agent.EventEnd:
		if l.Status == agent.ReasonFinished {
			return fmt.Sprintf("Finished, having spent %s.", l.Spent)
		}
		return fmt.Sprintf("Stopped (%s), having spent %s. %s", l.Status, l.Spent, l.Text)
	case agent.EventResult:
		if l.Status != "ok" {
			return fmt.Sprintf("%s %s: %s", l.Tool, l.Status, l.Text)
		}
	}
	return l.Text
}

// gauge draws how much of a budget is left. It is empty only when nothing is.
func gauge(spent, budget chain.Amount) string {
	full := 0
	if spent < budget {
		full = max(int((budget-spent)*gaugeWidth/budget), 1)
	}
	return fmt.Sprintf("%s%s %s left of %s", strings.Repeat("█", full), strings.Repeat("░", gaugeWidth-full), max(budget-spent, 0), budget)
}

// describeAnswers writes the answer of whoever was given the task, and nothing else.
func (a *app) describeAnswers(w io.Writer, o agent.Outcome) {
	for _, r := range o.Members {
		switch {
		case r.Answer == nil:
		case r.RunID == o.RunID:
			fmt.Fprintln(w, wrap(*r.Answer, a.out))
		case o.Mode == agent.ModeEach:
			fmt.Fprintln(w, wrap(r.Member+": "+*r.Answer, a.out))
		}
	}
}

// summarizeJob notes what the log has not: the totals, and what to do next.
func (a *app) summarizeJob(o agent.Outcome) {
	var spent router.Dollars
	ran := 0
	for _, r := range o.Members {
		if spent += r.SpentUSD; r.RunID == "" {
			a.note("Skipped %s: %s", r.Member, r.Reason)
		} else {
			ran++
		}
	}
	switch o.Mode {
	case agent.ModeLead:
		a.note("Spent %s in all. Took %s of the %s allowed from the treasury.", spent, o.DrawUsedUSD, o.DrawLimitUSD)
	case agent.ModeEach:
		a.note("%d of %d finished. Spent %s in all.", ran-len(o.Unfinished()), ran, spent)
	}
	told := map[string]bool{"": true}
	for _, r := range o.Members {
		if !told[r.Next] {
			fmt.Fprintln(a.err, "Next:", safetext.Line(r.Next)) // one line, to be pasted
		}
		told[r.Next] = true
	}
}

func whyStopped(r agent.Report) string {
	if r.StoppedBecause == nil || r.State == swarm.RunFinished {
		return ""
	}
	return cmp.Or(r.StoppedBecause.Detail, r.StoppedBecause.Reason)
}

func spending(r agent.Report) string {
	if r.BudgetUSD == nil {
		return r.SpentUSD.String()
	}
	return fmt.Sprintf("%s of %s", r.SpentUSD, *r.BudgetUSD)
}
