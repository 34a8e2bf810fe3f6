package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vapi/vapi/internal/clock"
	"github.com/vapi/vapi/internal/detach"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
	"github.com/vapi/vapi/swarm"
	"github.com/vapi/vapi/vault"
	"github.com/vapi/vapi/wallet"
)

// Workers say how to start a process for a detached job. With the zero value the
// job goes on in a goroutine, and needs resuming if the program ends first.
type Workers struct {
	// Args make this same program call [Work].
	Args []string
	// Password is the vault's, if a person typed it. A worker finds a session, the
	// keyring or the environment's by itself.
	Password string
}

// An order is what a worker reads from its standard input. The password comes
// that way so that no other process can list it.
type order struct {
	Runs     []string `json:"runs"`
	Password string   `json:"password,omitempty"`
}

// An acceptance is the one line that a worker writes: empty, or why it cannot work.
type acceptance struct {
	Error string     `json:"error,omitempty"`
	Code  fault.Code `json:"code,omitempty"`
	Next  string     `json:"next,omitempty"`
}

// Detach hands the job to a process of its own, and returns once that has
// opened the vault and taken the runs.
func (j *Job) Detach(to Workers) error {
	if len(to.Args) == 0 {
		go j.Run(context.Background(), Hooks{}) //nolint:errcheck // a run whose end was not stored shows as unknown
		return nil
	}
	defer j.release()
	if err := handOver(j.w, j.runs); err != nil {
		return err
	}
	o := order{Password: to.Password}
	if o.Password == "" {
		o.Password, _ = vault.EnvPassword() // the vault is open, so it has no need of one that cannot be read
	}
	for _, h := range j.runs {
		o.Runs = append(o.Runs, h.id)
	}
	err := spawn(j.w.Home(), to.Args, o)
	if err == nil {
		return nil
	}
	cause := fault.From(err)
	if cause.Code == fault.Internal {
		cause.Code = CodeNoWorker
	}
	failure := fault.New(cause.Code, "The run could not go on in the background: %s. It paid nothing more.", strings.TrimSuffix(cause.Error(), ".")).
		With("runId", j.ID).WithNext("%s", cmp.Or(cause.Next, "vapi runs resume "+j.ID))
	for _, h := range j.runs {
		_ = h.change(j.w, func(tx *store.Tx, r *swarm.Run) { // unrecorded, it shows as unknown
			if r.State == swarm.RunStarting {
				conclude(j.w, tx, r, stopped(ReasonError, failure.Error(), failure.Next))
			}
		})
	}
	return failure
}

// handOver lets go of runs, which hold their members for whoever takes them next.
func handOver(w *wallet.Wallet, runs []*held) error {
	return w.DB().Update(func(tx *store.Tx) error {
		for _, h := range runs {
			r, _ := swarm.GetRun(tx, h.id)
			if r.State, r.ChangedAt = swarm.RunStarting, clock.Now(); r.StopAsked {
				conclude(w, tx, &r, stopped(ReasonStopped, "", ""))
			}
			swarm.PutRun(tx, r)
			h.hold.Release()
		}
		return nil
	})
}

func spawn(home string, args []string, o order) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if home, err = filepath.Abs(home); err != nil {
		return err
	}
	input, _ := json.Marshal(o) // strings always encode
	worker := exec.Command(self, args...)
	worker.Dir, worker.Stdin, worker.SysProcAttr = home, strings.NewReader(string(input)), detach.Attributes()
	worker.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, vault.PasswordVariable)
	}), "VAPI_HOME="+home)
	output, err := worker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(swarm.StartPatience, func() { _ = worker.Process.Kill() }).Stop()
	var said acceptance
	err = json.NewDecoder(output).Decode(&said)
	go func() { _ = worker.Wait() }() // leaves no zombie if we outlive it
	switch {
	case err != nil:
		return errors.New("its worker ended before it took the run")
	case said.Error != "":
		return fault.New(said.Code, "%s", said.Error).WithNext("%s", said.Next)
	}
	return nil
}

// Work is the whole work of a process that [Job.Detach] starts, given its
// standard input and output.
func Work(ctx context.Context, w *wallet.Wallet, in io.Reader, out io.Writer) error {
	var said acceptance
	j, err := accept(w, in)
	if err != nil {
		failure := fault.From(err)
		said = acceptance{failure.Error(), failure.Code, failure.Next}
	}
	_ = json.NewEncoder(out).Encode(said) // the runs go on even if their starter is gone
	if err != nil {
		return err
	}
	return j.Run(ctx, Hooks{})
}

func accept(w *wallet.Wallet, in io.Reader) (*Job, error) {
	var o order
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return nil, fault.Usage(fault.InvalidInput, "Only vapi itself starts a worker.")
	}
	if o.Password != "" {
		if err := os.Setenv(vault.PasswordVariable, o.Password); err != nil {
			return nil, err
		}
	}
	return startJob(w, func(tx *store.Tx, j *Job) error {
		for _, id := range o.Runs {
			if r, _ := swarm.GetRun(tx, id); r.State == swarm.RunStarting { // and not stopped meanwhile
				if err := j.take(tx, r, ""); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
