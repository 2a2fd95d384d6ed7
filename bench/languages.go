package main

import "errors"

func (*bench) languages() error { return errors.ErrUnsupported }
