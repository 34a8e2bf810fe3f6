// Package mcpclients puts vapi into the config files of MCP clients, and finds
// the entries there that would fetch another program from npm in its place.
package mcpclients

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/vapi/vapi/internal/fault"
)

// The codes of this package's failures.
const (
	CodeUnknownClient fault.Code = "unknown_client"
	CodeInvalidConfig fault.Code = "client_config_invalid"
	CodeNameTaken     fault.Code = "client_entry_taken"
	CodeWriteFailed   fault.Code = "client_config_write_failed"
)

// A Client is a program that starts MCP servers.
type Client struct {
	Name, Title string
	// UserFile applies everywhere. ProjectFile applies in the working
	// directory, and is "" for a client that has no projects.
	UserFile, ProjectFile string

	table string // the key that holds the servers
	typed bool   // an entry names its transport
}

// Clients returns every client, with its files for this user and folder.
func Clients() ([]Client, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, fault.New(CodeInvalidConfig, "The MCP clients' files cannot be found: %w.", err)
	}
	project, _ := os.Getwd() // a folder that is gone holds no file
	return locate(runtime.GOOS, home, project, os.Getenv), nil
}

func locate(goos, home, project string, getenv func(string) string) []Client {
	join := filepath.Join
	apps := cmp.Or(getenv("XDG_CONFIG_HOME"), join(home, ".config"))
	switch goos {
	case "darwin":
		apps = join(home, "Library", "Application Support")
	case "windows":
		apps = cmp.Or(getenv("APPDATA"), join(home, "AppData", "Roaming"))
	}
	desktop := join(apps, "Claude")
	// Installed as an MSIX package, Claude Desktop has an AppData of its own.
	packaged := join(getenv("LOCALAPPDATA"), "Packages", "Claude_pzs8sxrjxfjjc")
	if _, err := os.Stat(packaged); goos == "windows" && err == nil {
		own := join(packaged, "LocalCache", "Roaming", "Claude")
		// It reads the ordinary file until it has its own, which would hide that one.
		if exists(join(own, desktopFile)) || !exists(join(desktop, desktopFile)) {
			desktop = own
		}
	}
	return []Client{
		{"claude-code", "Claude Code", join(cmp.Or(getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), join(project, ".mcp.json"), "mcpServers", true},
		{"claude-desktop", "Claude Desktop", join(desktop, desktopFile), "", "mcpServers", false},
		{"cursor", "Cursor", join(home, ".cursor", "mcp.json"), join(project, ".cursor", "mcp.json"), "mcpServers", true},
		{"codex", "Codex", join(cmp.Or(getenv("CODEX_HOME"), join(home, ".codex")), "config.toml"), join(project, ".codex", "config.toml"), "mcp_servers", false},
		{"vscode", "VS Code", join(apps, "Code", "User", "mcp.json"), join(project, ".vscode", "mcp.json"), "servers", true},
	}
}

const desktopFile = "claude_desktop_config.json"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Names returns what [Find] takes.
func Names() (names []string) {
	for _, c := range locate("", "", "", os.Getenv) {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client with this name, however it is spaced or capitalized.
func Find(name string) (Client, error) {
	clients, err := Clients()
	if err != nil {
		return Client{}, err
	}
	fold := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	if name = fold(strings.ToLower(name)); name == "claude" {
		name = "claudedesktop"
	}
	for _, c := range clients {
		if fold(c.Name) == name {
			return c, nil
		}
	}
	return Client{}, fault.Usage(CodeUnknownClient, "The clients are %s.", strings.Join(Names(), ", ")).WithNext("vapi mcp install --help")
}

// files returns the client's config files, each once.
func (c Client) files() []string {
	if c.ProjectFile == "" || c.ProjectFile == c.UserFile {
		return []string{c.UserFile}
	}
	return []string{c.UserFile, c.ProjectFile}
}
