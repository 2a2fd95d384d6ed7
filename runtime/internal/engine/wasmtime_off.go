//go:build !(cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64)))

package engine

func nativeEngines() []Engine { return nil }
