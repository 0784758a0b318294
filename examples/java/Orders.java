// Write, catch a conflict and follow the feed with JDBC.
// Usage: java -cp postgresql.jar Orders.java JDBC_URL [CURSOR], after ../python/schema.sql.
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.UUID;
import java.util.function.Consumer;
import org.postgresql.util.PSQLException;

public class Orders {
  record Event(long seq, long version, String type, String data) {}

  static long append(Connection db, UUID order, String type, String json, long expected)
      throws SQLException {
    // setString sends varchar, which PostgreSQL turns into jsonb only when asked.
    String call = "SELECT journal.append('order', ?, ?, ?::jsonb, expected_version => ?)";
    try (PreparedStatement statement = db.prepareStatement(call)) {
      statement.setObject(1, order);
      statement.setString(2, type);
      statement.setString(3, json);
      statement.setLong(4, expected);
      ResultSet result = statement.executeQuery();
      result.next();
      return result.getLong(1);
    }
  }

  /** Handles every event up to the feed's present end, and returns the cursor to go on from. */
  static long follow(Connection db, long cursor, Consumer<Event> handler) throws SQLException {
    String page =
        "SELECT seq, version, type, data FROM journal.events WHERE seq > ? ORDER BY seq LIMIT 1000";
    try (PreparedStatement statement = db.prepareStatement(page)) {
      while (true) {
        statement.setLong(1, cursor);
        ResultSet rows = statement.executeQuery();
        if (!rows.next()) return cursor;
        do {
          cursor = rows.getLong(1);
          handler.accept(new Event(cursor, rows.getLong(2), rows.getString(3), rows.getString(4)));
        } while (rows.next());
      }
    }
  }

  public static void main(String[] args) throws SQLException {
    try (Connection db = DriverManager.getConnection(args[0])) {
      UUID order = UUID.randomUUID();
      long version = append(db, order, "OrderPlaced", "{\"total\": 25}", 0);
      append(db, order, "OrderPaid", "{}", version);
      try {
        append(db, order, "OrderPaid", "{}", version);
      } catch (PSQLException error) {
        if (!"JN001".equals(error.getSQLState())) throw error;
        System.out.println("conflict: " + error.getServerErrorMessage().getDetail());
      }

      long cursor = args.length > 1 ? Long.parseLong(args[1]) : 0;
      follow(db, cursor, e -> System.out.println(e.seq() + " " + e.version() + " " + e.type()));
    }
  }
}
