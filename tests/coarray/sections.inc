! Random assignments to and from one array. Every image applies each of them to its model of all images by plain
! assignment, and one image carries it out.
model = reshape([(i, i = 1, size(model))], shape(model))
OWN = model(:, :, :, me)
do segment = 1, 12
  actor = draw(1, images)
  sync all
  do statement = 1, 25
    p = draw(1, images)
    q = draw(1, images)
    do i = 1, 3
      n(i) = draw(merge(0, 1, draw(0, 9) == 0), size(model, i))
      call draw_triplet(s(:, i), n(i), lbound(model, i), ubound(model, i))
      call draw_triplet(t(:, i), n(i), lbound(model, i), ubound(model, i))
      k(i) = draw(lbound(model, i), ubound(model, i))
    end do
    local = local + 1000
    narrow = int(modulo(local, 30000), 2)
    wide = local
    select case (draw(1, FORMS))
    case (1)
      model(S1, S2, S3, p) = local(T1, T2, T3)
      if (me == actor) ON(S1, S2, S3, p) = local(T1, T2, T3)
    case (2)
      expected = local
      expected(T1, T2, T3) = model(S1, S2, S3, p)
      got = local
      if (me == actor) got(T1, T2, T3) = ON(S1, S2, S3, p)
      if (me == actor) call check(all(got == expected), NAME // ': get')
    case (3)
      model(S1, S2, S3, p) = model(T1, T2, T3, q)
      if (me == actor) ON(S1, S2, S3, p) = ON(T1, T2, T3, q)
    case (4)
      model(S1, k(2), S3, p) = statement
      if (me == actor) ON(S1, k(2), S3, p) = statement
    case (5)
      model(k(1), k(2), k(3), p) = -statement
      if (me == actor) ON(k(1), k(2), k(3), p) = -statement
    case (6)
      if (me == actor) call check(ON(k(1), k(2), k(3), p) == model(k(1), k(2), k(3), p), NAME // ': element')
    case (7)
      model(k(1), S2, S3, p) = narrow(k(1), T2, T3)
      if (me == actor) ON(k(1), S2, S3, p) = narrow(k(1), T2, T3)
    case (8)
      expected = local
      expected(T1, T2, k(3)) = model(S1, S2, k(3), p)
      if (me == actor) wide(T1, T2, k(3)) = ON(S1, S2, k(3), p)
      if (me == actor) call check(all(wide == expected), NAME // ': converting get')
    case (9)
      model(S1, S2, S3, p) = model(T1, T2, T3, actor)
      if (me == actor) ON(S1, S2, S3, p) = OWN(T1, T2, T3)
    case (10)
      model(k(1), k(2), k(3), p) = model(1, 1, 1, q)
      if (me == actor) ON(k(1), k(2), k(3), p) = ON(1, 1, 1, q)
    case (11)
      model(S1, k(2), k(3), p) = local(T1, 1, 1)
      if (me == actor) ON(S1, k(2), k(3), p) = local(T1, 1, 1)
      got = local
      if (me == actor) got(T1, 2, 2) = ON(S1, k(2), k(3), p)
      if (me == actor) call check(all(got(T1, 2, 2) == local(T1, 1, 1)), NAME // ': a column and back')
#if FORMS > 11
    case (12)
      call draw_vector(vector, n(2), lbound(model, 2), ubound(model, 2))
      model(S1, vector, k(3), p) = local(T1, T2, k(3))
      if (me == actor) ON(S1, vector, k(3), p) = local(T1, T2, k(3))
    case (13)
      call draw_vector(vector, n(1), lbound(model, 1), ubound(model, 1))
      expected = local
      expected(T1, k(2), T3) = model(vector, k(2), S3, p)
      got = local
      if (me == actor) got(T1, k(2), T3) = ON(vector, k(2), S3, p)
      if (me == actor) call check(all(got == expected), NAME // ': get by a vector')
#endif
    end select
  end do
  sync all
  call check(all(OWN == model(:, :, :, me)), NAME // ': contents')
end do
#undef OWN
#undef ON
#undef NAME
#undef FORMS
