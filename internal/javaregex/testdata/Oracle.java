// Oracle records what Java makes of each case, for java_test.go. To add a case,
// append its first three fields to cases.tsv, and with Java 17 run:
//
//   java Oracle.java < cases.tsv > new.tsv && mv new.tsv cases.tsv
//
// A line has these fields, in which %XX; stands for a character by its code:
// pattern, subject, replacement; then "error", or: the byte offsets of the first
// match's groups, whether the whole matches, split(3), and replaceAll.
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

public class Oracle {
    static String decode(String s) {
        return Pattern.compile("%(\\p{XDigit}+);").matcher(s)
            .replaceAll(m -> Matcher.quoteReplacement(Character.toString(Integer.parseInt(m.group(1), 16))));
    }

    static String encode(String s) {
        return Pattern.compile("[%\\p{Cc}\\p{Zl}\\p{Zp}]").matcher(s)
            .replaceAll(m -> String.format("%%%X;", (int) m.group().charAt(0)));
    }

    static int offset(String s, int index) {
        return index < 0 ? -1 : s.substring(0, index).getBytes(StandardCharsets.UTF_8).length;
    }

    static String outcome(String pattern, String s, String replacement) {
        Pattern p = Pattern.compile(pattern);
        Matcher m = p.matcher(s);
        StringJoiner groups = new StringJoiner(" ", "[", "]");
        boolean found = m.find();
        for (int g = 0; found && g <= m.groupCount(); g++) {
            groups.add(offset(s, m.start(g)) + " " + offset(s, m.end(g)));
        }
        return String.join("\t", groups.toString(), "" + p.matcher(s).matches(),
            encode(String.join("¦", p.split(s, 3))), encode(p.matcher(s).replaceAll(replacement)));
    }

    public static void main(String[] args) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(new BufferedOutputStream(System.out), false, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            String[] f = line.split("\t", -1);
            String result;
            try {
                result = outcome(decode(f[0]), decode(f[1]), decode(f[2]));
            } catch (RuntimeException e) {
                result = "error";
            }
            out.print(String.join("\t", f[0], f[1], f[2], result) + "\n");
        }
        out.flush();
    }
}
