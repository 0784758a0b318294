// What JDBC makes of the journal's arguments. drivers.test.mjs runs it.
import java.math.BigDecimal;
import java.sql.*;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.UUID;
import org.postgresql.util.PGInterval;

public class Parameters {
  static Connection db;

  static ResultSet row(String sql, Object... parameters) throws SQLException {
    PreparedStatement statement = db.prepareStatement(sql);
    for (int i = 0; i < parameters.length; i++) statement.setObject(i + 1, parameters[i]);
    ResultSet result = statement.executeQuery();
    result.next();
    return result;
  }

  static void expect(Object wanted, String sql, Object... parameters) throws SQLException {
    Object got = row(sql, parameters).getObject(1);
    if (!wanted.equals(got)) throw new AssertionError(sql + " gave " + got + ", not " + wanted);
  }

  public static void main(String[] args) throws SQLException {
    db = DriverManager.getConnection(args[0]);
    String append = "SELECT journal.append(?, ?, ?, ?::jsonb, ?, ?::jsonb, ?)";
    for (Object id :
        List.of("text", UUID.randomUUID(), (short) 1, 2, 1L << 40, new BigDecimal(3))) {
      expect(1L, append, "log", id, "Noted", "{}", null, null, null);
      expect(2L, append, "log", id.toString(), "Noted", "{}", 1, "{\"by\": 1}", "key");
    }
    for (Object ids : List.of(new String[] {"a"}, new long[] {1}, new UUID[] {UUID.randomUUID()})) {
      row("SELECT journal.lock_all(?, ?)", "log", ids);
    }
    expect(1L, "SELECT count(*) FROM journal.load(?, ?, max_count => ?, as_of => ?)", "log", "text",
        1, OffsetDateTime.now().plusSeconds(1));

    long seq = (1L << 53) + 1;
    expect(seq, "SELECT seq FROM journal.poll(?, max_count => ?, wait => ?::interval)", "reader", 1,
        "PT1S");
    expect(seq, "SELECT journal.checkpoint(?, ?)", "reader", seq);
    ResultSet job =
        row("SELECT * FROM journal.claim(?, lease => ?)", "outside", new PGInterval("1 min"));
    expect(true, "SELECT journal.ack(?, ?)", job.getObject("job_id"), job.getInt("attempt"));
    expect(0L, "CALL journal.repair_all(?, batch_size => ?)", "order", 10);

    String uncast = "SELECT journal.append('log', ?, 'Noted', ?)";
    try {
      row(uncast, "uncast", "{}");
      throw new AssertionError("varchar was taken for jsonb");
    } catch (SQLException error) {
      if (!error.getSQLState().equals("42883")) throw error;
    }
    db = DriverManager.getConnection(args[0] + "&stringtype=unspecified");
    expect(1L, uncast, "uncast", "{}");
    System.out.println("ok");
  }
}
