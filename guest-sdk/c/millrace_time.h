// Part of millrace.h: dates and times, in UTC and the Gregorian calendar.
#ifndef MILLRACE_TIME_H
#define MILLRACE_TIME_H

#include "millrace_base.h"

enum { MR__DAY = 86400, MR__BILLION = 1000000000 };

// An mr_time counts from 1970-01-01T00:00:00. A TIME falls on that day.
typedef struct {
  int64_t seconds;
  int32_t nanos; // from 0 to 999,999,999
} mr_time;

// An mr_civil is a time as a calendar and a clock show it.
typedef struct {
  int year, month, day, hour, minute, second, nanos;
  int weekday; // 0 is Sunday; mr_time_of ignores it
} mr_civil;

MR__HOT int64_t mr__floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
MR__HOT int64_t mr__floor_mod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

MR__HOT mr_time mr__time_from_ticks(int64_t ticks, int64_t per_second) {
  return (mr_time){mr__floor_div(ticks, per_second),
                   (int32_t)(mr__floor_mod(ticks, per_second) * (MR__BILLION / per_second))};
}

// mr__first_day returns the day on which a month starts. Months count from March of the year 0,
// which puts each leap day at a year's end.
MR__FN int64_t mr__first_day(int64_t months) {
  int64_t years = mr__floor_div(months, 12);
  int64_t leap_days = mr__floor_div(years, 4) - mr__floor_div(years, 100) + mr__floor_div(years, 400);
  return 365 * years + leap_days + (153 * mr__floor_mod(months, 12) + 2) / 5 - 719468;
}

// mr_time_of carries a field that is out of range over: month 13 is next January.
MR__FN mr_time mr_time_of(mr_civil c) {
  mr_time t = mr__time_from_ticks(c.nanos, MR__BILLION);
  t.seconds +=
      (mr__first_day(12ll * c.year + c.month - 3) + c.day - 1) * MR__DAY + 3600ll * c.hour + 60ll * c.minute + c.second;
  return t;
}

MR__FN mr_civil mr_civil_of(mr_time t) {
  int64_t days = mr__floor_div(t.seconds, MR__DAY);
  int64_t months = mr__floor_div((days + 719468) * 4800, 146097) + 1; // 400 years' months and days
  while (mr__first_day(months) > days) months--;
  int clock = (int)mr__floor_mod(t.seconds, MR__DAY);
  return (mr_civil){
      .year = (int)mr__floor_div(months + 2, 12),
      .month = (int)mr__floor_mod(months + 2, 12) + 1,
      .day = (int)(days - mr__first_day(months)) + 1,
      .hour = clock / 3600,
      .minute = clock / 60 % 60,
      .second = clock % 60,
      .nanos = t.nanos,
      .weekday = (int)mr__floor_mod(days + 4, 7),
  };
}

// mr_now reads the clock. It needs the capability "clock"; without that the job stops.
MR__FN mr_time mr_now(void) {
  uint64_t nanos = 0;
  mr__clock_time_get(0, 1, &nanos);
  return mr__time_from_ticks((int64_t)nanos, MR__BILLION);
}

#endif
