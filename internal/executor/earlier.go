package executor

import (
	"errors"
	"slices"
)

// maxEarlierLoads bounds how many sets of transforms an Additive job keeps a position for.
const maxEarlierLoads = 16

// earlierLoad is one source's position when an Additive job last ran with some transforms.
type earlierLoad struct {
	Code     string `json:"code"`
	Meaning  string `json:"meaning,omitempty"`
	Source   string `json:"source"`
	Position []byte `json:"position"`
}

// earlierLoads returns what a job that is about to start from nothing keeps of its checkpoint.
func (p *Plan) earlierLoads() (loads []earlierLoad) {
	if p.job.Rebuild {
		return nil
	}
	for label, mark := range p.from.Sources {
		loads = append(loads, earlierLoad{p.from.Code, p.from.Meaning, label, mark.Position})
	}
	loads = append(loads, p.from.Earlier...)
	return loads[:min(len(loads), maxEarlierLoads)]
}

// takeEarlierPosition returns where a source stood when the job last had these transforms, or nil if it is to start from nothing.
// A table with a key is loaded anew, since that is how its rows are put back as these transforms make them.
func (p *Plan) takeEarlierPosition(s *Stage) ([]byte, error) {
	code, meaning := p.Code(), p.meaning()
	i := slices.IndexFunc(p.from.Earlier, func(e earlierLoad) bool {
		return e.Source == s.Label && (e.Code == code || e.Meaning == meaning)
	})
	if !p.afresh || i < 0 {
		return nil, nil
	}
	position := p.from.Earlier[i].Position
	p.from.Earlier = slices.Delete(p.from.Earlier, i, i+1)
	if p.sinksUpsert() {
		return nil, nil
	}
	if len(p.memories) > 0 {
		return nil, errors.New("an earlier load had these transforms, and its state for each key is gone, so the table " +
			"would get its rows twice; refill the table with --rebuild")
	}
	return position, nil
}
