package confine

import (
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// tick is the unit of Windows' times.
const tick = 100 * time.Nanosecond

func timeUsed() time.Duration {
	var created, exited, kernel, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user)
	span := func(t windows.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * tick
	}
	return span(kernel) + span(user)
}

var memoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

func resident() int64 {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		size, faults   uint32
		peakWorkingSet uintptr
		_              [7]uintptr
	}
	counters.size = uint32(unsafe.Sizeof(counters))
	_, _, _ = memoryInfo.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), uintptr(counters.size))
	return int64(counters.peakWorkingSet)
}

func limitTime(cpu time.Duration) {
	var l windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	l.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_PROCESS_TIME
	l.BasicLimitInformation.PerProcessUserTimeLimit = int64(cpu / tick)
	join(&l)
}

// limitMemory caps committed memory, with room for what is never touched.
func limitMemory(memory int64) {
	var l windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	l.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_PROCESS_MEMORY
	l.ProcessMemoryLimit = uintptr(min(2*memory+512<<20, math.MaxInt))
	join(&l)
}

// join puts the process in a new job, which lasts as long as it does.
func join(l *windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return
	}
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(l)), uint32(unsafe.Sizeof(*l)))
	if err == nil {
		_ = windows.AssignProcessToJobObject(job, windows.CurrentProcess())
	}
}
